"""What the model knows of a file.

A message's `seen` maps a path to `DIGEST`, where it only knows of that version, to
`DIGEST:FIRST-LAST`, where it was shown those lines, or to `DIGEST:FIRST-`, up to the end.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from sessions.messages import Message, context
from sessions.text import well_formed


def note(path: Path, digest: str, first: int = 0, last: int | None = None) -> dict[str, str]:
    lines = f":{first}-{last or ''}" if first else ""
    return {well_formed(str(path)): digest + lines}


def _notes(messages: Iterable[Message], path: Path) -> Iterator[str]:
    name = well_formed(str(path))
    return (message.seen[name] for message in messages if message.seen and name in message.seen)


def last_digest(messages: Sequence[Message], path: Path) -> str | None:
    last = next(_notes(reversed(messages), path), None)
    return None if last is None else last.partition(":")[0]


def whole(messages: Sequence[Message], path: Path, digest: str) -> bool:
    """Whether the model had every line of this version before it when it wrote its last reply."""
    visible = context(messages)
    reply = max((at for at, m in enumerate(visible) if m.role == "assistant"), default=0)
    own_changes = [message for message in visible[reply:] if message.diff]
    spans = []
    for text in _notes([*visible[:reply], *own_changes], path):
        version, _, lines = text.partition(":")
        first, _, last = lines.partition("-")
        if version == digest and first.isdecimal():
            spans.append((int(first), int(last) if last.isdecimal() else 0))
    reached = 0
    for start, end in sorted(spans):
        if start > reached + 1:
            return False
        if not end:
            return True
        reached = max(reached, end)
    return False
