"""A request for one token, which makes a server read a conversation before its next prompt.

It is tried once and leaves no trace: it works on copies, and nothing is learned from a failure.
The real request never waits for it.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from copy import deepcopy

from msgspec.structs import replace

from sessions.errors import HermesError
from sessions.messages import Message, Route

from ..base.provider import Provider
from ..config.key_command import fetch_key
from ..config.keys import key_in_use
from ..prompt.pin import Pin
from ..providers.own_servers import OwnServer, may_be_own, named_kind
from ..wire import claude
from ..wire.failures import Failure
from ..wire.request import Request
from ..wire.transport import new_reply
from .chain import Target
from .conversation import Conversation
from .direct_request import whole_request
from .interface import RunContext
from .refusals import RefusalsByModel
from .room import COMPACT_AT

_STAND_IN = Message("user", ".")
"""In the prompt's place, since templates write earlier turns according to what follows them."""
_LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict")


class _OverError(HermesError):
    """Ends the request. Unlike a Failure, it is taken for no refusal, and nothing is sent again."""


def may_warm(target: Target) -> bool:
    """As far as can be told without asking the server what it is."""
    provider = target.provider
    if provider.api_mode == "copilot" or not target.route.model:
        return False
    if provider.warm is not None:
        return provider.warm
    # Ollama passes requests for such a model on to its paid service.
    return may_be_own(provider.base_url) and not target.route.model.endswith((":cloud", "-cloud"))


def _is_started_here(provider: Provider) -> bool:
    return bool(provider.command) and not provider.priced


def _in_slot(request: Request, slot: int) -> Request:
    body = {"id_slot": slot} | request.provider.extra_body
    return replace(request, provider=replace(request.provider, extra_body=body))


def _shortest(request: Request) -> Request:
    """With the lowest output limit, where that changes nothing that the model reads."""
    provider, route = request.provider, request.route
    if (
        route.api_mode == "anthropic_messages"
        and request.effort not in ("", "none")
        and not claude.traits(route.model).takes_effort
    ):
        return request  # Its budget for thinking is cut to fit the limit.
    least = provider.quirks.least_limit
    body = {k: least if k in _LIMIT_FIELDS else v for k, v in provider.extra_body.items()}
    return replace(request, provider=replace(provider, max_tokens=least, extra_body=body))


async def _fits(run: RunContext, conversation: Conversation, target: Target, key: str) -> bool:
    """Whether it would be sent as it is, and not compacted first."""
    used = await conversation.tokens_used()
    size = await run.backends.context_sizes.find(target.route, target.provider, key)
    return not size or used <= size * (COMPACT_AT if run.config.agent.auto_compact else 1)


class WarmUp:
    """A session's. At most one request is under way."""

    def __init__(self, refusals: RefusalsByModel) -> None:
        self._refusals = refusals
        self.read_by: Route | None = None
        """The route whose server has had its chance to read the conversation as it is now."""
        self._task: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        """That one, and those that are being cancelled."""
        self._sent: Request | None = None
        self._kind = ""
        self._slot: int | None = None

    def start(self, route: Route, work: Coroutine[None, None, None]) -> None:
        """`work` leads to `send`."""
        self.cancel()
        self.read_by, self._sent, self._slot = route, None, None
        self._task = asyncio.create_task(work, name="warm-up")
        self._tasks.add(self._task)
        self._task.add_done_callback(self._tasks.discard)

    def cancel(self, *, outdated: bool = False) -> None:
        if (self._task and self._task.cancel()) or outdated:
            self.read_by = None
        self._task = None

    def cancel_unless_sent(self) -> None:
        if not self._sent:
            self.cancel()

    async def close(self) -> None:
        self.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def make_way(self, request: Request, *, of_session: bool) -> Request:
        """`request`, made to find what has been read so far. `of_session` is False for an aside,
        such as a summary."""
        sent = self._sent if self._task and not self._task.done() else None
        if not (sent and of_session and _start_alike(sent, request)):
            self.cancel()
        elif self._kind == "llamacpp":
            # A slot keeps what it has read, but is freed only after a batch. Left to choose, the
            # server would start again in another. Elsewhere, hanging up can undo loading a model.
            self.cancel()
            request = request if self._slot is None else _in_slot(request, self._slot)
        self.read_by = request.route if of_session else None
        return request

    async def send(
        self, run: RunContext, target: Target, messages: list[Message],
        settled_pin: Callable[[], Awaitable[Pin]],
    ) -> None:  # fmt: skip
        """Takes the steps that the real request will. Raises HermesError."""
        route, provider, backends = target.route, target.provider, run.backends
        asked_for, started = provider.warm, _is_started_here(provider)
        if backends.launcher.serves_another(provider, route.model, run.config.env):
            return
        if asked_for or started or named_kind(provider):
            await fetch_key(provider, run.config)  # Not just to ask an unknown server what it is.
        key = key_in_use(provider, run.config, backends.facts)
        if asked_for or started:
            provider = await backends.launcher.ready(
                provider, route.model, key, run.secrets, run.config.env, lambda _: None
            )
        if not (asked_for or provider.quirks.keeps_prompts):
            return
        server = OwnServer(backends.transport, provider, route.model, key)
        self._kind = await server.kind()
        if not (asked_for or started or self._kind):
            return
        target = Target(route, provider)
        conversation = Conversation(await settled_pin(), run.secrets, [*messages, _STAND_IN])
        await conversation.redact_history()
        if not await _fits(run, conversation, target, key):
            return
        await run.gate.check_request(route, conversation.pin.system, conversation.context())
        await backends.abilities.settled(provider, route.model, key)
        known = self._refusals.of(route)
        refusals = replace(known, images=deepcopy(known.images))
        whole = await whole_request(run, conversation, target, key, refusals)

        async def stream(request: Request) -> Message:
            await self._stream(run, whole, _shortest(request), key, server)
            raise _OverError

        await refusals.send(whole, (), stream, run.warn)

    async def _stream(
        self, run: RunContext, whole: Request, request: Request, key: str, server: OwnServer
    ) -> None:
        def on_delta(_text: str, _reasoning: str) -> None:
            if request.limit != request.provider.quirks.least_limit:
                raise _OverError

        slots = await server.slots() if self._kind == "llamacpp" else {}
        watching: asyncio.Task[None] | None = None
        if len(slots) > 1 and all(task is None for task in slots.values()):
            self._slot = min(slots)
            request = _in_slot(request, self._slot)
        elif len(slots) > 1:  # Only the server knows whether one of them has some of it already.
            watching = asyncio.create_task(self._find_slot(server, slots), name="find slot")
        self._sent, reply = whole, new_reply(request, on_delta)
        try:
            with suppress(Failure):
                await run.backends.transport.stream(
                    request, key, reply, run.config.retry.idle_timeout
                )
        finally:
            if watching:
                watching.cancel()
            if reply.usage and request.provider.warm:  # By default, only what is free is warmed.
                await run.charge(request.route, request.provider, reply.usage)

    async def _find_slot(self, server: OwnServer, before: dict[int, object]) -> None:
        self._slot = await server.slot_taken_since(before)


def _start_alike(one: Request, other: Request) -> bool:
    return (one.route, one.system, one.tools) == (other.route, other.system, other.tools)
