"""The hunks of a unified diff, for files of any length.

`difflib` is quadratic, so a long file is first cut at lines that occur once on each side.
"""

import bisect
import difflib
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_CONTEXT = 3
_FEW_LINES = 200
_MOST_MATCHED = 2000


class _Change(NamedTuple):
    old: range
    new: range


def common_start(one: Iterable[str], other: Iterable[str]) -> int:
    """How many items both begin with."""
    pairs = zip(one, other, strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest series of lines that each side has once, and both in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: at for at, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    pairs = [(at, places[line]) for at, line in enumerate(old) if line in places]
    ends: list[int] = []  # For each length, the earliest line of `new` that such a series ends on.
    lengths = []
    for _, at in pairs:
        length = bisect.bisect(ends, at)
        ends[length : length + 1] = [at]
        lengths.append(length + 1)
    series: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(series):
            series.append(pair)
    return series[::-1]


def _changes(old: list[str], new: list[str], old_at: int, new_at: int) -> Iterator[_Change]:
    """`old_at` and `new_at` say where these lines stand in their files."""
    start = max(0, common_start(old, new) - _CONTEXT)
    end = max(0, common_start(reversed(old[start:]), reversed(new[start:])) - _CONTEXT)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    old_at, new_at = old_at + start, new_at + start
    if min(len(old), len(new)) > _MOST_MATCHED:
        yield _Change(range(old_at, old_at + len(old)), range(new_at, new_at + len(new)))
        return
    for verb, a, a_end, b, b_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
        if verb != "equal":
            yield _Change(range(old_at + a, old_at + a_end), range(new_at + b, new_at + b_end))


def _groups(old: list[str], new: list[str]) -> list[list[_Change]]:
    """The changes, with those together whose contexts meet."""
    anchors = _anchors(old, new) if min(len(old), len(new)) > _FEW_LINES else []
    groups: list[list[_Change]] = []
    a = b = 0
    for a_end, b_end in [*anchors, (len(old), len(new))]:
        if old[a:a_end] != new[b:b_end]:
            for change in _changes(old[a:a_end], new[b:b_end], a, b):
                if not groups or change.old.start - groups[-1][-1].old.stop > 2 * _CONTEXT:
                    groups.append([])
                groups[-1].append(change)
        a, b = a_end + 1, b_end + 1
    return groups


def _span(start: int, stop: int) -> str:
    count = stop - start
    return f"{start + 1}" if count == 1 else f"{start + bool(count)},{count}"


def hunks(old: list[str], new: list[str]) -> list[str]:
    lines = []
    for group in _groups(old, new):
        first, last = group[0], group[-1]
        before, after = min(_CONTEXT, first.old.start), min(_CONTEXT, len(old) - last.old.stop)
        at = first.old.start - before
        old_span = _span(at, last.old.stop + after)
        new_span = _span(first.new.start - before, last.new.stop + after)
        lines.append(f"@@ -{old_span} +{new_span} @@")
        for change in group:
            lines += (f" {line}" for line in old[at : change.old.start])
            lines += (f"-{old[number]}" for number in change.old)
            lines += (f"+{new[number]}" for number in change.new)
            at = change.old.stop
        lines += (f" {line}" for line in old[at : at + after])
    return lines
