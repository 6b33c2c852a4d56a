"""The session's own conversation. All that is added is redacted, stored and emitted."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from sessions.messages import Message, Route, ToolCall
from sessions.store import Store

from .. import protocol as p
from ..config.secrets import Redactor, Secrets
from ..executors.conversation import Conversation
from ..executors.memo import Memo
from ..executors.redaction import redacted
from ..prompt.pin import Pin
from ..tools import registry
from .call_progress import CallProgress
from .history import History

_FRAME_SECONDS = 0.01
_SAVE_SECONDS = 0.4
_SLOW_STORE_SECONDS = 0.5


class Recorder(Conversation):
    """Everything is stored as it comes, a streaming reply included."""

    outlives_run = True

    def __init__(
        self,
        history: History,
        secrets: Secrets,
        emit: p.Emit,
        steer: Callable[[], Awaitable[None]],
        memo: Memo,
    ) -> None:
        super().__init__(Pin(), secrets, history.messages, memo)
        self._history, self._emit, self._steer = history, emit, steer
        self._origin = Route()
        self._stale = self._failing = False
        self._timer: asyncio.TimerHandle | None = None
        self._outputs: dict[str, str] = {}
        self._writing: asyncio.Future[None] | None = None
        self._call_progress = CallProgress(secrets, emit)
        self._reset()

    def _reset(self) -> None:
        self._fresh: list[tuple[str, str]] = []
        self._shown: list[tuple[str, str]] = []
        self._saved, self._saved_at = 0, 0.0
        self._unwritten: list[tuple[str, str]] = []
        """Pieces that the store's thread has been given, and has not yet managed to write."""
        self._redactors = Redactor(self._secrets), Redactor(self._secrets)

    async def steer(self) -> None:
        await self._steer()

    def begin(self, origin: Route) -> None:
        # What a failed attempt wrote stays until there is something to replace it.
        self._flush()
        self._call_progress.stop()
        self._next_origin, self._stale = origin, True

    def delta(self, text: str, reasoning: str) -> None:
        if self._stale:
            self._drop_reply()
            self._origin, self._stale = self._next_origin, False
        self._fresh.append((text, reasoning))
        self._soon(_FRAME_SECONDS)

    def call_streaming(self, tool: str, arguments: Sequence[str]) -> None:
        self._call_progress.grew(tool, arguments)

    def _drop_reply(self) -> None:
        if self._shown:
            self._emit(p.ReplyDiscarded())
            session = self._history.session
            self._watch(self._history.store.write(lambda store: store.drop_partial(session)))
        self._reset()

    def _soon(self, delay: float) -> None:
        loop = asyncio.get_running_loop()
        if self._timer is None or self._timer.when() > loop.time() + delay:
            if self._timer:
                self._timer.cancel()
            self._timer = loop.call_later(delay, self._flush)

    def _flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        for call_id, text in self._outputs.items():
            self._emit(p.ToolOutput(call_id, text))
        self._outputs.clear()
        if self._fresh:
            text, reasoning = _joined(self._fresh)
            self._fresh.clear()
            self._show(self._redactors[0].feed(text), self._redactors[1].feed(reasoning))
        if self._saved < len(self._shown):
            due = self._saved_at + _SAVE_SECONDS - time.monotonic()
            if due > 0:
                self._soon(due)
                return
            self._saved_at = time.monotonic()
            self._save_pieces(self._shown[self._saved :])
            self._saved = len(self._shown)

    def _save_pieces(self, pieces: list[tuple[str, str]]) -> None:
        unwritten, origin, session = self._unwritten, self._origin, self._history.session

        def write(store: Store) -> None:
            unwritten.extend(pieces)
            more = Message("assistant", *_joined(unwritten), origin=origin, timestamp=time.time())
            store.add_partial(session, more)
            unwritten.clear()

        self._watch(self._history.store.write(write))

    def _show(self, text: str, reasoning: str) -> None:
        if text or reasoning:
            self._shown.append((text, reasoning))
            self._emit(p.Delta(text, reasoning))

    def _watch(self, writing: asyncio.Future[None]) -> None:
        self._writing = writing
        writing.add_done_callback(self._written)

    def _written(self, writing: asyncio.Future[None]) -> None:
        error = writing.exception()
        if error and not self._failing:
            kept = "The conversation is kept in memory, and saved once that works again."
            self._emit(p.Notice(f"{error} {kept}", "error"))
        self._failing = bool(error)

    async def _wait_for(self, writing: asyncio.Future[None]) -> None:
        if not (await asyncio.wait([writing], timeout=_SLOW_STORE_SECONDS))[0]:
            self._emit(p.Waiting("Waiting for the session store, which is slow or locked"))
            await asyncio.wait([writing])
            self._emit(p.Waiting(""))

    async def saved(self) -> None:
        if self._writing:
            await self._wait_for(self._writing)

    def _keep(self, message: Message) -> Message:
        self._call_progress.stop()
        if message.role == "assistant":
            if self._stale:
                self._drop_reply()
            self._saved_at = time.monotonic()
            self._flush()
            self._show(*(redactor.flush() for redactor in self._redactors))
            if not self._shown:
                self._show(*map(self._secrets.redact, (message.content, message.reasoning)))
        else:
            self._flush()
            self._drop_reply()
        self._reset()
        self.messages.append(message)
        self._watch(self._history.save())
        self._emit(p.MessageAdded(len(self.messages) - 1, message))
        return message

    async def _as_kept(self, prompt: Message) -> Message:
        """Of all messages, only the user's have no bound on their size."""
        return (await redacted([replace(prompt, timestamp=time.time())], self._secrets))[0]

    async def add_steering(self, message: Message) -> None:
        """Add what the user typed during the run."""
        self._keep(await self._as_kept(message))

    async def add_prompt(self, message: Message) -> None:
        """Unlike `add`, this raises if the prompt is not on disk, so that nothing is sent."""
        message = await self._as_kept(message)
        writing = self._history.save(message)
        try:
            await self._wait_for(writing)
        except asyncio.CancelledError:  # The write goes on, so the prompt is part of the history.
            self._watch(writing)
            self._append(message)
            raise
        writing.result()
        self._append(message)

    def _append(self, message: Message) -> None:
        self.messages.append(message)
        self._emit(p.MessageAdded(len(self.messages) - 1, message))

    def settle(self) -> None:
        """The run is over. Keep whatever there is of an unfinished reply."""
        self._call_progress.stop()
        self._flush()
        self._show(*(redactor.flush() for redactor in self._redactors))
        if self._shown:
            self._stale = False
            self.add(
                Message(
                    "assistant", *_joined(self._shown), status="interrupted", origin=self._origin
                )
            )
        self._flush()

    def tool_started(self, call: ToolCall) -> None:
        self._emit(p.ToolStarted(call, registry.kind(call.name)))

    def tool_output(self, call: ToolCall, text: str) -> None:
        if text:
            recent = self._outputs.get(call.id, "") + text[-p.LIVE_OUTPUT_CHARS :]
            self._outputs[call.id] = recent[-p.LIVE_OUTPUT_CHARS :]
            self._soon(5 * _FRAME_SECONDS)

    def subagent_step(self, call: ToolCall, step: str) -> None:
        self._emit(p.SubagentStep(call.id, step))


def _joined(pieces: list[tuple[str, str]]) -> tuple[str, str]:
    return "".join([text for text, _ in pieces]), "".join([thought for _, thought in pieces])
