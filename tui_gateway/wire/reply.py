"""A reply as it streams in: the base class that each protocol fills in."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from sessions.jsontext import MALFORMED, Json, as_object, dumps
from sessions.messages import Message, ToolCall, Usage

from ..base.provider import Quirks
from .failures import Failure, Kind, classify
from .request import Encoder, Request
from .sse import Events

MAX_REPLY_CHARS = 8 * 2**20
MAX_STREAM_BYTES = 512 * 2**20
# Endings that leave no answer, however much text came before them.
_NO_ANSWER: dict[str, Kind] = {
    "content_filter": "rejected",
    "refusal": "rejected",
    "sensitive": "rejected",
    "error": "transient",
    "abort": "transient",
    "network_error": "transient",
    "insufficient_system_resource": "transient",
    "function_call_filter": "transient",
    "malformed_function_call": "transient",
}


class Call(Struct):
    """A tool call that is still arriving."""

    id: str = ""
    name: str = ""
    arguments: list[str] = []
    signature: Any = None


def new_call_id() -> str:
    return f"call_{os.urandom(8).hex()}"


def count(value: object) -> int:
    return int(value) if isinstance(value, int | float) else 0


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else dumps(value)


class Reply(ABC):
    """A reply that grows as bytes are fed to it."""

    def __init__(self, quirks: Quirks, on_delta: Callable[[str, str], None]) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.calls: list[Call] = []
        self.usage: Usage | None = None
        self.finish_reason = ""
        self.finish_details = ""
        self.complete = False
        """An end marker was seen. Without one, the stream was cut off."""
        self.closed = False
        """Nothing more can follow."""
        self.progress = 0
        """Grows with the reply's content. Keep-alives, empty deltas and padding leave it alone."""
        self.on_call: Callable[[str, Sequence[str]], None] = lambda _tool, _arguments: None
        """Hears of the latest call as it grows."""
        self.on_reading: Callable[[int, int], None] = lambda _done, _total: None
        """Hears how many of the prompt's uncached tokens the server has read."""
        self.prefix = ""
        """See `Encoder.prefix`."""
        self._any_event = False
        self._quirks, self._on_delta = quirks, on_delta
        self._events = Events()
        self._chars = self._bytes = self._told = 0

    @abstractmethod
    def event(self, data: bytes) -> None:
        """Take in one event. Raises Failure for an error, and ValueError for nonsense."""

    @abstractmethod
    def whole(self, body: Json) -> None:
        """Take in the answer of a server that does not stream."""

    @abstractmethod
    def signed(self) -> Json | None:
        """What has to be replayed with this reply."""

    @property
    def begun(self) -> bool:
        return self._chars > 0

    def feed(self, chunk: bytes) -> None:
        self._bytes += len(chunk)
        if self._bytes > MAX_STREAM_BYTES:
            raise Failure(
                "rejected", f"the stream passed the limit of {MAX_STREAM_BYTES >> 20} MiB"
            )
        before = self._chars
        self._guarded(self._take, self._events.feed(chunk))
        if self.calls and self._chars > before:
            self.on_call(self.calls[-1].name, self.calls[-1].arguments)

    def _take(self, events: list[tuple[bool, bytes]]) -> None:
        for failed, data in events:
            self._any_event = True
            if data == b"[DONE]":
                self.done()
            elif failed:
                raise self.failure(data)
            else:
                self.event(data)

    def _guarded(self, take: Callable[[Any], None], data: object) -> None:
        try:
            take(data)
        except MALFORMED as error:
            raise Failure("transient", f"the stream broke off or is malformed ({error})") from error
        finally:
            self._tell()

    def _tell(self) -> None:
        """Pass on what was added since the last time, as one delta."""
        start, self._told = self._told, len(self.text)
        if start < self._told:
            self._on_delta("".join(self.text[start:]), "".join(self.reasoning[start:]))

    def done(self) -> None:
        self.complete = self.closed = True

    def failure(self, data: bytes) -> Failure:
        return classify(0, data.decode(errors="replace"), {}, self._quirks)

    def add(self, text: str = "", reasoning: str = "") -> None:
        if text or reasoning:
            if not (isinstance(text, str) and isinstance(reasoning, str)):
                raise TypeError("a piece of the reply is not text")
            self.text.append(text)
            self.reasoning.append(reasoning)
            self.grow(text + reasoning)

    def grow(self, content: str = "", overhead: int = 0) -> None:
        """Count a piece of the reply. `overhead` is what keeping it takes besides its content."""
        if content and not content.isspace():
            self.progress += 1
        self._chars += len(content) + overhead
        if self._chars > MAX_REPLY_CHARS:
            raise Failure(
                "rejected", f"the reply passed the limit of {MAX_REPLY_CHARS:,} characters"
            )

    @property
    def truncated(self) -> bool:
        return self.finish_reason in (
            "length", "model_length", "max_tokens", "max_output_tokens",
            "model_context_window_exceeded", "max_messages", "reasoning_deadline_exceeded",
            "incomplete",
        )  # fmt: skip

    def parts(self) -> tuple[str, str]:
        self._tell()
        return "".join(self.text), "".join(self.reasoning)

    def finish(self) -> Message:
        """Call at the end of the stream. Raises Failure unless the reply is whole."""
        self._guarded(self._take, self._events.close())
        if not self._any_event and (stray := bytes(self._events.stray)):
            body = as_object(stray)
            if body is None:
                raise Failure("missing", "the answer is not from a model API")
            if body.get("error"):
                raise self.failure(stray)
            self._guarded(self.whole, body)
        if not self.complete:
            raise Failure("transient", "the stream was cut off before the reply ended")
        # Gemini adds its own reason after a colon.
        if kind := _NO_ANSWER.get(str(self.finish_reason).partition(":")[0].lower()):
            why = ": ".join(filter(None, (self.finish_reason, self.finish_details)))
            raise Failure(kind, f"the server ended the reply early ({why})")
        calls: dict[str, ToolCall] = {}
        for call in self.calls:
            # What is stored must read back, so a number for an id, say, becomes text here.
            name = _as_text(call.id)
            if not name or name in calls:
                name = new_call_id()
            arguments = "".join(map(_as_text, call.arguments)).strip() or "{}"
            calls[name] = ToolCall(name, _as_text(call.name), arguments)
        return Message(
            "assistant",
            *self.parts(),
            tuple(calls.values()),
            status="truncated" if self.truncated else "success",
            signed=self.signed(),
        )


class Wire(Struct, frozen=True):
    path: str
    encoder: Callable[[Request], Encoder]
    reply: Callable[[Quirks, Callable[[str, str], None]], Reply]
