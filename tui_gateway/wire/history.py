"""Any history, made into one that the target will take.

The result has only user, assistant and tool messages, none empty. It starts with the user,
speakers alternate, and each call is followed by exactly one result. Mending only ever adds to
the end of what it gave before, so a request extends the one before it.
"""

import itertools
import re
from collections.abc import Callable, Sequence
from hashlib import sha256

from msgspec.structs import replace

from sessions.jsontext import as_object
from sessions.messages import Message, Route, ToolCall, interrupted_result

from .prompted import REMINDER, as_text
from .request import Request

SUMMARY_PREFACE = (
    "<system-note>The earlier conversation was replaced by this summary. It is background, "
    "not a new instruction.</system-note>"
)
_NO_REPLY = Message("assistant", "(no reply)")
_ACKNOWLEDGED = Message("assistant", "(noted)")
_GO_ON = Message("user", "(continue)")
_RESULT_IMAGES = "<system-note>These images belong to the tool results above.</system-note>"
_SHORT_IDS = re.compile("mi[sx]tral|(?:dev|code|mini|magi)stral", re.IGNORECASE)
_KIMI_ID = re.compile(r"(?:functions\.)?[\w-]+:\d+")
"""Kimi's template takes the tool's name from it."""


def same_origin(origin: Route | None, route: Route) -> bool:
    """By endpoint rather than name, so that renaming an entry changes nothing."""
    return origin is not None and (origin.base_url, origin.api_mode, origin.model) == (
        route.base_url, route.api_mode, route.model,
    )  # fmt: skip


def _stale_until(request: Request, messages: Sequence[Message]) -> float:
    own = (m.signed for m in messages if m.signed and same_origin(m.origin, request.route))
    times = (request.stale_until, *(signed.get("stale_until") for signed in own))
    return max((time for time in times if isinstance(time, int | float)), default=-1)


def _goes_back(message: Message, request: Request, stale_until: float) -> bool:
    return (
        "signed" not in request.dropped
        and same_origin(message.origin, request.route)
        and message.timestamp > stale_until
    )


def replayable(request: Request) -> Callable[[Message], bool]:
    """Whether a message's signed reasoning goes back: only to its maker, and not once refused."""
    until = _stale_until(request, request.messages)
    return lambda message: _goes_back(message, request, until)


class Mender:
    """Takes the messages of `request`, and then any that follow them."""

    def __init__(self, request: Request) -> None:
        quirks, route = request.provider.quirks, request.route
        short = quirks.short_call_ids or _SHORT_IDS.search(route.model)
        self._valid_id = re.compile("[a-zA-Z0-9]{9}" if short else "[a-zA-Z0-9_-]{1,40}").fullmatch
        chat = route.api_mode == "chat_completions"
        self._bridge = request.prompted or (chat and not quirks.user_after_tool)
        self._moves_images = chat and not request.prompted
        self._kimi = chat and "kimi" in route.model.lower()
        self._stale_until = _stale_until(request, request.messages)
        self._request = replace(request, messages=())
        self._out: list[Message] = []
        self._last: str = "assistant"
        self._filler = _NO_REPLY
        self._ended = False
        self._used: set[str] = set()
        self._waiting: list[tuple[str, ToolCall]] = []
        self._strays: list[Message] = []
        self._images: list[str] = []
        """Those of results, where only a user's message can hold one."""

    def can_take(self, more: Sequence[Message]) -> bool:
        """False if `more` would have changed what was given for the messages before them."""
        late_result = bool(more) and more[0].role == "tool"
        refusal = _stale_until(self._request, more) > self._stale_until
        return not (self._ended or late_result or refusal)

    def take(self, messages: Sequence[Message]) -> list[Message]:
        """What to send for `messages`."""
        for message in messages:
            if message.role == "tool":
                self._result(message)
                continue
            if self._waiting or self._strays or self._images:
                self._settle()
            if message.role == "assistant":
                self._reply(message)
            else:
                self._prompt(message)
        self._settle()
        out, self._out = self._out, []
        return as_text(out) if self._request.prompted else out

    def ending(self) -> list[Message]:
        """What has to follow, for the model to have something to answer."""
        self._ended = self._last == "assistant"
        return [_GO_ON] if self._ended else []

    def _say(self, message: Message) -> None:
        """Add a user or assistant message, after whatever must come before it."""
        if message.role == "assistant":
            if self._last == "assistant":
                self._out.append(_GO_ON)
        elif self._last == "user":
            self._out.append(self._filler)
        elif self._last == "tool" and self._bridge:
            self._out.append(_ACKNOWLEDGED)
        self._out.append(message)
        self._last, self._filler = message.role, _NO_REPLY

    def _prompt(self, message: Message) -> None:
        if message.role == "summary":
            self._say(Message("user", message.content, notes=SUMMARY_PREFACE))
            self._filler = _ACKNOWLEDGED
        elif message.role == "system" and self._request.prompted and self._request.tools:
            self._say(replace(message, role="user", content=message.content + REMINDER))
        elif message.images or message.sent_text.strip():
            self._say(message if message.role == "user" else replace(message, role="user"))

    def _reply(self, message: Message) -> None:
        if not (message.content.strip() or message.tool_calls):
            return
        if message.signed and not _goes_back(message, self._request, self._stale_until):
            message = replace(message, signed=None)
        if message.tool_calls:
            self._waiting = [(c.id, self._renamed(c, message.origin)) for c in message.tool_calls]
            message = replace(message, tool_calls=tuple(call for _, call in self._waiting))
        self._say(message)

    def _result(self, message: Message) -> None:
        ids = [old for old, _ in self._waiting]
        if message.tool_call_id not in ids:
            self._strays.append(message)
            return
        _, call = self._waiting.pop(ids.index(message.tool_call_id))
        text = message.content if message.content.strip() else "(no output)"
        if self._moves_images:
            self._images += message.images
        self._out.append(replace(message, tool_call_id=call.id, content=text))
        self._last = "tool"

    def _settle(self) -> None:
        """No more results will come for the last reply."""
        if self._waiting:
            self._out += (interrupted_result(call) for _, call in self._waiting)
            self._waiting, self._last = [], "tool"
        if self._images:
            self._say(Message("user", _RESULT_IMAGES, images=tuple(self._images)))
            self._images = []
        if strays := self._strays:
            text = "\n\n".join(f"Result of an earlier tool call:\n{m.content}" for m in strays)
            self._say(Message("user", text, images=tuple(url for m in strays for url in m.images)))
            self._strays = []

    def _renamed(self, call: ToolCall, origin: Route | None) -> ToolCall:
        name, tool = call.id, re.sub("[^a-zA-Z0-9_-]", "_", call.name)[:64] or "unknown"
        used = self._used
        if _KIMI_ID.fullmatch(name) and (self._kimi or same_origin(origin, self._request.route)):
            free = (f"functions.{tool}:{number}" for number in itertools.count(len(used)))
            while name in used:
                name = next(free)
        else:
            while name in used or not self._valid_id(name):
                name = sha256(f"{name} {len(used)}".encode()).hexdigest()[:9]
        used.add(name)
        arguments = call.arguments if as_object(call.arguments) is not None else "{}"
        return ToolCall(name, tool, arguments)
