"""Provider-neutral messages. They are plain values; ids and parent links belong to the store."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from .jsontext import as_object

_SUBJECTS = ("command", "pattern", "path", "task", "name", "url", "query", "question")
_PATCHED = re.compile(r"(?m)^\*\*\* \w+ File: *(.+)$")
Role = Literal["user", "assistant", "tool", "system", "summary"]
Status = Literal["success", "error", "blocked", "cancelled", "interrupted", "truncated"]
RunState = Literal["running", "waiting", "interrupted", "idle"]
ToolKind = Literal["read", "search", "edit", "execute", "think", "fetch", "other"]
# For results that do not say: those of the first release, and imported ones.
_KINDS: dict[str, ToolKind] = {
    **dict.fromkeys(("read_file", "skill", "view"), "read"),
    **dict.fromkeys(("grep", "glob"), "search"),
    **dict.fromkeys(("write_file", "edit_file", "apply_patch", "create", "edit"), "edit"),
    **dict.fromkeys(("shell", "bash"), "execute"),
    "delegate": "think",
}


class Value(Struct, frozen=True, omit_defaults=True, gc=False):
    """An immutable record that is stored without its default fields."""


class Route(Value, frozen=True):
    """Where a session's requests go. It never holds a key."""

    provider: str = ""
    model: str = ""
    base_url: str = ""
    api_mode: str = ""
    reasoning_effort: str = ""
    service_tier: str = ""
    imported: bool = False
    """The URL came from a file, and the user has not yet sent anything to it."""

    @property
    def label(self) -> str:
        return " · ".join(filter(None, (self.provider, self.model)))


class Usage(Value, frozen=True):
    input_tokens: int = 0
    """Cached tokens included."""
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_input_tokens + other.cache_read_input_tokens,
            self.cache_creation_input_tokens + other.cache_creation_input_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            sum(costs) if costs else None,
        )

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class ToolCall(Value, frozen=True):
    id: str
    name: str
    arguments: str
    """As the model wrote them, so not always valid JSON."""


class Message(Value, frozen=True):
    role: Role
    content: str = ""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""
    images: tuple[str, ...] = ()
    """`data:` URLs."""
    notes: str = ""
    """Sent ahead of the content, and never shown as the user's words."""
    facts: dict[str, str] | None = None
    """The moving facts as of this message, where its notes told of a change."""
    status: Status = "success"
    origin: Route | None = None
    signed: dict[str, Any] | None = None
    """Signed or encrypted reasoning, which is replayed to `origin` alone."""
    usage: Usage | None = None
    diff: str = ""
    seen: dict[str, str] | None = None
    """Path to digest, for each file as this message left it known to the model."""
    steps: tuple[str, ...] = ()
    """What a sub-agent did, a line for each call."""
    keep: tuple[int, int] | None = None
    """For a summary: how many of the first and of the last messages before it stay in context.
    A summary without it is only shown."""
    timestamp: float = 0.0
    kind: ToolKind | None = None
    """For a result: what sort of thing its tool does, which decides how it is shown."""
    damaged: bool = False
    """Its row could be read only in part, which `content` ends by saying. Never stored."""

    @property
    def sent_text(self) -> str:
        if self.notes and self.content:
            return f"{self.notes}\n\n{self.content}"
        return self.content or self.notes


def inline_start(url: str) -> tuple[str, int] | None:
    """The media type of a `data:` URL, and where its base64 text starts."""
    found = re.match(r"data:([^;,]+);base64,", url)
    return (found[1], found.end()) if found else None


def inline_image(url: str) -> tuple[str, str] | None:
    """The media type and the base64 text of a `data:` URL."""
    found = inline_start(url)
    return (found[0], url[found[1] :]) if found else None


def extends(messages: Sequence[Message], start: Sequence[Message]) -> bool:
    """Whether `messages` begin with `start`. It is quick for lists that share their objects."""
    return messages[: len(start)] == start


def context(branch: Sequence[Message]) -> list[Message]:
    """The part of a branch that the model sees: the latest summary stands for what it covers."""
    seen: list[Message] = []
    for at in range(len(branch) - 1, -1, -1):
        message = branch[at]
        if message.role != "summary":
            seen.append(message)
        elif message.keep:
            first, last = message.keep
            before = [m for m in branch[:at] if m.role != "summary"]
            kept = before[max(first, len(before) - last) :]
            return [*before[:first], message, *kept, *reversed(seen)]
    return seen[::-1]


def open_calls(branch: Sequence[Message]) -> list[ToolCall]:
    """The calls at the end of a branch that have no result."""
    answered = set()
    for message in reversed(branch):
        if message.role == "tool":
            answered.add(message.tool_call_id)
        elif message.role != "summary":
            return [call for call in message.tool_calls if call.id not in answered]
    return []


def unfinished(branch: Sequence[Message]) -> bool:
    """Whether a branch, or the end of one, stops short of an answer."""
    turns = [message for message in branch[-64:] if message.role != "summary"]
    if not turns or turns[-1].tool_call_id.startswith("user_"):  # The user's own command.
        return bool(turns) and turns[-1].status == "interrupted"
    last = turns[-1]
    return last.role != "assistant" or bool(last.tool_calls) or last.status != "success"


def interrupted_result(call: ToolCall) -> Message:
    text = "Interrupted before a result was recorded. It may have run in part, and was not rerun."
    return Message("tool", text, tool_call_id=call.id, status="interrupted")


def call_for(branch: Sequence[Message], position: int) -> ToolCall:
    """The call that the tool message at `position` answers."""
    wanted = branch[position].tool_call_id
    while position and branch[position].role in ("tool", "summary"):
        position -= 1
    calls = (call for call in branch[position].tool_calls if call.id == wanted)
    return next(calls, ToolCall(wanted, "tool", "{}"))


def kind_of(tool: str, declared: ToolKind | None) -> ToolKind:
    return declared or _KINDS.get(tool, "other")


def subject(call: ToolCall) -> str:
    """The argument that says what a call is about."""
    arguments = as_object(call.arguments)
    if arguments is None:
        return call.arguments
    if isinstance(patch := arguments.get("patch"), str) and (files := _PATCHED.findall(patch)):
        return ", ".join(files)
    named = (arguments[name] for name in _SUBJECTS if isinstance(arguments.get(name), str))
    return str(next(named, call.arguments if arguments else ""))
