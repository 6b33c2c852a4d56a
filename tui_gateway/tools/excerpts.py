"""The lines that the model is shown when an edit lands or misses. They carry no numbers, so that
they can be copied into the next edit."""

import difflib
import heapq
import re
from collections.abc import Sequence

from ..config.secrets import Secrets
from .output import ToolError

Lines = tuple[int, int]
"""The first and the last, counted from 1."""

_SHORT_FILE = 30
_MOST_LINES = 40
_LONGEST_LINE = 300
_AROUND = 3
_WORD = re.compile(r"\w+")


class MissError(ToolError):
    """An edit that cannot be placed. Its `lines` of `text` are shown, if the file may be read."""

    def __init__(self, reason: str, text: str, where: Sequence[Lines] | str) -> None:
        """`where` may be the text that was sought. Most misses are never shown, so the lines
        nearest to that are found only when asked for."""
        super().__init__(reason)
        self.text, self._where = text, where

    @property
    def lines(self) -> Sequence[Lines]:
        return _nearest(self.text, self._where) if isinstance(self._where, str) else self._where


def around(first: int, last: int) -> Lines:
    return first - _AROUND, last + _AROUND


def _nearest(text: str, wanted: str) -> list[Lines]:
    """The part of `text` that is most like `wanted`. It is only ever shown, never changed."""
    lines, sought = text.split("\n"), wanted.strip().split("\n")
    if len(lines) <= _SHORT_FILE:
        return [(1, len(lines))]
    words = set(_WORD.findall(wanted.lower()))
    shared = [len(words.intersection(_WORD.findall(line.lower()))) for line in lines]
    likely = heapq.nlargest(50, range(len(lines)), key=lambda at: shared[at])
    starts = {max(0, at - back) for at in likely for back in range(min(len(sought), 8))}

    def likeness(start: int) -> float:
        pairs = zip(lines[start : start + 8], sought, strict=False)
        return sum(
            difflib.SequenceMatcher(None, one.strip()[:120], other.strip()[:120]).ratio()
            for one, other in pairs
        )

    best = max(sorted(starts), key=likeness)
    return [around(best + 1, best + len(sought))]


def changed(diff: str) -> list[Lines]:
    hunks = re.findall(r"(?m)^@@ \S+ \+(\d+)(?:,(\d+))? @@", diff)
    return [(int(first), int(first) + int(count or 1) - 1) for first, count in hunks]


def shown(text: str, parts: Sequence[Lines], secrets: Secrets, verb: str) -> str:
    lines = text.removeprefix("\ufeff").removesuffix("\n").split("\n") if text else []
    said, room = [], _MOST_LINES
    for first, last in parts:
        first = max(first, 1)
        last = min(last, len(lines), first + room - 1)
        if last < first:
            continue
        room -= last - first + 1
        whole = (first, last) == (1, len(lines))
        said.append(f"The file {verb}s:" if whole else f"Lines {first}-{last} {verb}:")
        for line in lines[first - 1 : last]:
            safe = secrets.redact(line.removesuffix("\r"))
            said.append(safe if len(safe) <= _LONGEST_LINE else _cut(safe))
    return "".join(f"\n{line}" for line in said)


def _cut(line: str) -> str:
    """At a space, since a password is masked only in a whole URL."""
    return f"{line[:_LONGEST_LINE].rpartition(' ')[0]} [... a long line]"
