"""Any history, made into one that the target will take. Pure, and run on every attempt.

The result has only user, assistant and tool messages, none empty. It starts with the user,
speakers alternate, and each call is followed by exactly one result. Mending only ever adds to
the end of what it gave before, so a request extends the one before it.
"""

import itertools
import re
from collections.abc import Callable
from hashlib import sha256

from msgspec.structs import replace

from sessions.jsontext import as_object
from sessions.messages import Message, Route, ToolCall, interrupted_result

from .prompted import REMINDER, as_text
from .reply import Request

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


def replayable(request: Request) -> Callable[[Message], bool]:
    """Whether a message's signed reasoning goes back: only to its maker, and not once refused."""
    own = (m.signed for m in request.messages if m.signed and same_origin(m.origin, request.route))
    times = (request.stale_until, *(signed.get("stale_until") for signed in own))
    until = max((time for time in times if isinstance(time, int | float)), default=-1)
    return lambda message: (
        "signed" not in request.dropped
        and same_origin(message.origin, request.route)
        and message.timestamp > until
    )


def mend(request: Request) -> list[Message]:
    quirks, route = request.provider.quirks, request.route
    short = quirks.short_call_ids or _SHORT_IDS.search(route.model)
    valid_id = re.compile("[a-zA-Z0-9]{9}" if short else "[a-zA-Z0-9_-]{1,40}").fullmatch
    chat = route.api_mode == "chat_completions"
    bridge = request.prompted or (chat and not quirks.user_after_tool)
    out: list[Message] = []
    used: set[str] = set()
    waiting: list[tuple[str, ToolCall]] = []
    strays: list[Message] = []
    images: list[str] = []  # Those of results, where only a user's message can hold one.
    filler, replayed = _NO_REPLY, replayable(request)
    kimi = chat and "kimi" in route.model.lower()

    def say(message: Message) -> None:
        """Add a user or assistant message, after whatever must come before it."""
        nonlocal filler
        last = out[-1].role if out else "assistant"
        if message.role == "assistant":
            if last == "assistant":
                out.append(_GO_ON)
        elif last == "user":
            out.append(filler)
        elif last == "tool" and bridge:
            out.append(_ACKNOWLEDGED)
        out.append(message)
        filler = _NO_REPLY

    def settle() -> None:
        out.extend(interrupted_result(call) for _, call in waiting)
        waiting.clear()
        if images:
            say(Message("user", _RESULT_IMAGES, images=tuple(images)))
            images.clear()
        if strays:
            text = "\n\n".join(f"Result of an earlier tool call:\n{m.content}" for m in strays)
            say(Message("user", text, images=tuple(url for m in strays for url in m.images)))
            strays.clear()

    def renamed(call: ToolCall, origin: Route | None) -> ToolCall:
        name, tool = call.id, re.sub("[^a-zA-Z0-9_-]", "_", call.name)[:64] or "unknown"
        if _KIMI_ID.fullmatch(name) and (kimi or same_origin(origin, route)):
            free = (f"functions.{tool}:{number}" for number in itertools.count(len(used)))
            while name in used:
                name = next(free)
        else:
            while name in used or not valid_id(name):
                name = sha256(f"{name} {len(used)}".encode()).hexdigest()[:9]
        used.add(name)
        arguments = call.arguments if as_object(call.arguments) is not None else "{}"
        return ToolCall(name, tool, arguments)

    for message in request.messages:
        if message.role == "tool":
            at = next((n for n, (old, _) in enumerate(waiting) if old == message.tool_call_id), -1)
            if at < 0:
                strays.append(message)
            else:
                text = message.content if message.content.strip() else "(no output)"
                if message.images and chat and not request.prompted:
                    images += message.images
                out.append(replace(message, tool_call_id=waiting.pop(at)[1].id, content=text))
            continue
        if waiting or strays or images:
            settle()
        if message.role == "assistant":
            if not (message.content.strip() or message.tool_calls):
                continue
            if message.signed and not replayed(message):
                message = replace(message, signed=None)
            if message.tool_calls:
                waiting += [(c.id, renamed(c, message.origin)) for c in message.tool_calls]
                message = replace(message, tool_calls=tuple(call for _, call in waiting))
            say(message)
        elif message.role == "summary":
            say(Message("user", message.content, notes=SUMMARY_PREFACE))
            filler = _ACKNOWLEDGED
        elif message.role == "system" and request.prompted and request.tools:
            say(replace(message, role="user", content=message.content + REMINDER))
        elif message.images or message.sent_text.strip():
            say(message if message.role == "user" else replace(message, role="user"))
    settle()
    if not out or out[-1].role == "assistant":
        out.append(_GO_ON)
    return as_text(out) if request.prompted else out
