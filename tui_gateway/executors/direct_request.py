"""The request that a conversation amounts to, before anything that the server refused is left out."""

from msgspec.structs import replace

from ..providers.abilities import Ability
from ..providers.own_servers import may_be_own, named_kind
from ..wire.request import Request
from .chain import Target
from .conversation import Conversation
from .interface import RunContext
from .refusals import Refusals


async def whole_request(
    run: RunContext, conversation: Conversation, target: Target, key: str, refusals: Refusals
) -> Request:
    """`refusals` is told of the images that the model is known not to see."""
    ability = Ability()
    if conversation.pin.tools:
        ability = await run.backends.abilities.of(target.provider, target.route.model, key)
    request = request_for(conversation, target, ability)
    if conversation.outlives_run:  # A sub-agent's report and a summary are prose.
        request = replace(request, output_schema=run.config.output_schema)
    if not ability.vision:
        refusals.images.spare_results(request, run.warn)
    return request


def request_for(conversation: Conversation, target: Target, ability: Ability) -> Request:
    route, provider, pin = target.route, target.provider, conversation.pin
    prompted = provider.tool_calls == "prompted" or (
        provider.tool_calls == "auto" and not ability.tools
    )
    own = may_be_own(provider.base_url) and bool(named_kind(provider) or provider.command)
    return Request(
        route,
        replace(provider, max_tokens=ability.max_tokens or provider.max_tokens),
        pin.system,
        pin.tools,
        conversation.context(),
        dropped=frozenset({"tools"} if prompted else ()),
        reads_slowly=own or ability.is_llama_cpp or provider.quirks.cuts_silently,
        asks_progress=ability.is_llama_cpp or named_kind(provider) == "llamacpp",
    )
