"""How many tokens a conversation takes."""

from collections.abc import Sequence

from sessions.jsontext import dumps
from sessions.messages import Message

from .pin import Pin

_IMAGE_TOKENS = 1000
_RECENT = 500
"""A count from further back than this many messages is little better than an estimate."""


def tokens(text: str) -> int:
    """An estimate that errs high. Other scripts take about a token for each character."""
    return len(text) * 2 // 7 if text.isascii() else len(text.encode()) // 3


def weight(message: Message) -> int:
    size = 4 + tokens(message.content)
    if message.notes or message.tool_calls or message.images:
        calls = sum(10 + tokens(call.arguments) for call in message.tool_calls)
        size += tokens(message.notes) + calls + _IMAGE_TOKENS * len(message.images)
    return size


def fixed(pin: Pin) -> int:
    return tokens(pin.system) + (tokens(dumps(pin.tools)) if pin.tools else 0)


def used(pin: Pin, seen: Sequence[Message], their_weight: int | None = None) -> int:
    """The server's own count for the last reply, plus an estimate for what came after it."""
    estimate = fixed(pin) + (sum(map(weight, seen)) if their_weight is None else their_weight)
    # A count from before the summary was made is of a history that is no longer sent.
    since = next((m.timestamp for m in seen[:64] if m.role == "summary"), 0)
    for at in range(len(seen) - 1, max(-1, len(seen) - _RECENT), -1):
        usage = seen[at].usage
        if usage and usage.input_tokens and seen[at].timestamp >= since:
            counted = usage.total_tokens + sum(map(weight, seen[at + 1 :]))
            # A count far too low is not of the whole history: Ollama counts only what it kept.
            return counted if counted > estimate // 2 else estimate
    return estimate
