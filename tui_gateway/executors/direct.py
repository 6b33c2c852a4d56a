"""Our own executor: one request to the model's endpoint, for one reply."""

import asyncio

from msgspec.structs import replace

from sessions.messages import Message

from ..protocol import Emit, Waiting
from ..tools.aliases import tool_named
from ..tools.mending import mended
from ..wire.failures import EMPTY_REPLY, Failure
from ..wire.request import Request
from ..wire.text_calls.reader import TextCalls
from ..wire.transport import new_reply, stamped
from .chain import Target
from .conversation import Conversation
from .direct_request import whole_request
from .interface import Executor, RunContext
from .refusals import RefusalsByModel
from .repeats import watched
from .stuck import RepeatingTextError
from .warm_up import WarmUp

_QUICKLY_READ = 256
"""Tokens."""


class DirectExecutor(Executor):
    def __init__(self, refusals: RefusalsByModel, warm_up: WarmUp) -> None:
        self._refusals, self._warm_up = refusals, warm_up

    async def reply(
        self, run: RunContext, conversation: Conversation, target: Target, key: str
    ) -> Message:
        route, pin, refusals = target.route, conversation.pin, self._refusals.of(target.route)
        request = await whole_request(run, conversation, target, key, refusals)
        request = self._warm_up.make_way(request, of_session=conversation.outlives_run)
        seen, with_images = request.messages, conversation.seen.with_images
        attached = {url for m in with_images if m.role != "tool" for url in m.images}
        message = await refusals.send(
            request,
            conversation.prompt_images() & attached,
            lambda request: _stream(run, conversation, request, key),
            run.warn,
        )
        if not (message.content.strip() or message.tool_calls or message.status == "truncated"):
            if seen[-1].role != "tool":  # After a tool, having nothing to add is an answer.
                raise Failure("transient", EMPTY_REPLY)
            if not message.reasoning:
                return message
        calls = tuple(mended(call, pin.tools) for call in message.tool_calls)
        message = replace(message, tool_calls=calls)
        await run.gate.check_response(route, message)
        # The conversation keeps a redacted copy, but tools have to run on what the model wrote.
        return replace(conversation.add(message), tool_calls=message.tool_calls)

    async def close(self) -> None:
        """Its connections belong to the process, and stay open for other sessions."""


class _Reading:
    """Shows how far the server has read a prompt that takes it a while."""

    def __init__(self, emit: Emit) -> None:
        self._emit, self._shown = emit, False

    def show(self, done: int, total: int) -> None:
        if total < _QUICKLY_READ or done == total:
            self.hide()
            return
        self._shown = True
        self._emit(Waiting(f"The server is reading the prompt: {done:,} of {total:,} tokens"))

    def hide(self) -> None:
        if self._shown:
            self._shown = False
            self._emit(Waiting(""))


async def _stream(
    run: RunContext, conversation: Conversation, request: Request, key: str
) -> Message:
    conversation.begin(request.route)
    conversation.prompted = request.prompted
    on_delta, watch = run.on_delta(conversation), watched(lambda _text, _reasoning: None)
    watching = True

    def on_held(text: str, reasoning: str) -> None:
        """A model may also fall into a loop behind a call, where nothing is shown."""
        nonlocal watching
        try:
            if watching:
                watch(text, reasoning)
        except RepeatingTextError:
            if not written.in_long_call():  # A file that it writes may well repeat itself.
                raise RepeatingTextError(*written.shown()) from None
            watching = False

    written = TextCalls(request, on_delta, tool_named, on_held)
    reply = new_reply(request, written.delta if request.tools else on_delta)
    reading = _Reading(run.emit)
    reply.on_reading = reading.show
    if not run.gate.holds_responses:
        reply.on_call = conversation.call_streaming
    try:
        await run.backends.transport.stream(
            request, key, reply, run.config.retry.idle_timeout, conversation.memo.bodies
        )
        message = reply.finish()
        if written.holding:
            message, text, reasoning = await asyncio.to_thread(written.read, message)
            on_delta(text, reasoning)
    except BaseException:
        if reply.usage:
            run.count_usage(request.route, reply.usage)
        raise
    finally:
        reading.hide()
    if written.notice:
        run.warn(written.notice)
    usage = reply.usage and await run.charge(request.route, request.provider, reply.usage)
    return stamped(request, replace(message, origin=request.route, usage=usage))
