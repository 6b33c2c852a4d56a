"""The request that a conversation amounts to, before anything that the server refused is left out."""

from msgspec.structs import replace

from ..providers.abilities import Ability
from ..wire.reply import Request
from .chain import Target
from .conversation import Conversation
from .interface import RunContext
from .refusals import Refusals


async def whole_request(
    run: RunContext, conversation: Conversation, target: Target, key: str, refusals: Refusals
) -> Request:
    """`refusals` is told of the images that the model is known not to see."""
    route, provider, pin = target.route, target.provider, conversation.pin
    request = Request(route, provider, pin.system, pin.tools, conversation.context())
    if conversation.outlives_run:  # A sub-agent's report and a summary are prose.
        request = replace(request, output_schema=run.config.output_schema)
    ability = Ability()
    if pin.tools:
        ability = await run.backends.abilities.of(provider, route.model, key)
    if provider.tool_calls == "prompted" or (provider.tool_calls == "auto" and not ability.tools):
        request = replace(request, dropped=frozenset({"tools"}))
    if ability.max_tokens:
        request = replace(request, provider=replace(provider, max_tokens=ability.max_tokens))
    if not ability.vision:
        refusals.images.spare_results(request, run.warn)
    return request
