"""The patch format of OpenAI's models: reading it, and applying its hunks to a file's text."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct

from ..base.patterns import lazy_pattern
from . import excerpts, files, indentation, loose
from .excerpts import MissError
from .output import ToolError

_BEGIN, _END = "*** Begin Patch", "*** End Patch"
_HEADER = lazy_pattern(r"\*\*\* (Add|Update|Delete) File: *(\S.*)")
_WRAPPED = lazy_pattern(r"(?s)(?:```\w*|(?:apply_?patch *)?<<-? *['\"]?\w+['\"]?)\s*\n(.*)\n[`\w]+")
_LINE_RANGES = lazy_pattern(r"-\d+(?:,\d+)? \+\d+(?:,\d+)? @@.*")
_LINE = lazy_pattern(r"([^\r\n]*)(\r\n|\r|\n)|([^\r\n]+)")
_Comparison = Callable[[str], object]
_COMPARISONS: tuple[_Comparison, ...] = (str, str.rstrip, loose.key)


class Hunk(Struct):
    anchors: list[str] = []
    """The text of its `@@` lines: lines that come before it in the file."""
    lines: list[tuple[str, str]] = []
    """Each with its mark: a space, `-` or `+`."""
    numbered: bool = False
    at_end: bool = False

    def side(self, mark: str) -> list[str]:
        return [line for own, line in self.lines if own in (" ", mark)]


class Section(Struct):
    verb: str
    path: str
    move_to: str = ""
    hunks: list[Hunk] = []

    @property
    def content(self) -> str:
        """Of a file that is added."""
        return "".join(f"{line}\n" for hunk in self.hunks for line in hunk.side("+"))


def _bad(reason: str) -> ToolError:
    return ToolError(
        f"Not applied: {reason} A patch looks like this:\n{_BEGIN}\n*** Update File: a.py\n"
        "@@ def f():\n context\n-old\n+new\n*** Add File: b.py\n+text\n"
        f"*** Delete File: c.py\n{_END}"
    )


def _add_line(section: Section, line: str) -> None:
    hunks, updating = section.hunks, section.verb == "Update"
    if updating and not hunks and line.startswith("*** Move to:"):
        section.move_to = line.partition(":")[2].strip()
    elif updating and hunks and line.rstrip() == "*** End of File":
        hunks[-1].at_end = True
    elif updating and line.startswith("@@"):
        if not hunks or hunks[-1].lines:
            hunks.append(Hunk())
        if _LINE_RANGES.fullmatch(anchor := line[2:].strip()):
            hunks[-1].numbered = True
        elif anchor := anchor.removesuffix("@@").strip():
            hunks[-1].anchors.append(anchor)
    elif line[:1] in {"Update": ("", " ", "-", "+"), "Add": ("", "+")}.get(section.verb, ()):
        if not hunks:
            hunks.append(Hunk())
        hunks[-1].lines.append((line[:1] or " ", line[1:]))
    else:
        raise _bad(f"the line {line[:200]!r} does not belong under {section.verb} File.")


def parse(patch: str) -> list[Section]:
    text = patch.replace("\r\n", "\n").strip()
    lines = (wrapped[1].strip() if (wrapped := _WRAPPED.fullmatch(text)) else text).split("\n")
    if lines[0].strip() != _BEGIN or lines[-1].strip() != _END:
        raise _bad(f"the first line must be {_BEGIN}, and the last {_END}.")
    sections: list[Section] = []
    blanks = 0  # They are context inside a hunk, and mean nothing at its end.
    for line in lines[1:-1]:
        in_hunks = sections and sections[-1].verb == "Update"
        if not line:
            blanks += 1
            continue
        if header := _HEADER.fullmatch(line.rstrip() if in_hunks else line.strip()):
            sections.append(Section(header[1], header[2]))
        elif not sections:
            raise _bad(f"{line[:200]!r} names no file to add, update or delete.")
        else:
            for one in [line] if line.startswith(("@@", "***")) else [*[""] * blanks, line]:
                _add_line(sections[-1], one)
        blanks = 0
    for section in sections:
        empty = not (section.hunks or section.move_to) or not all(h.lines for h in section.hunks)
        if section.verb == "Update" and empty:
            raise _bad(f"the update of {section.path} has an empty hunk.")
    if not sections:
        raise _bad("the patch is empty.")
    return sections


class _Lines:
    """A file's lines. Each comparison goes through them once, however many hunks there are."""

    def __init__(self, lines: list[str]) -> None:
        self.count, self._lines = len(lines), lines
        self._indexes: dict[_Comparison, dict[object, set[int]]] = {}

    def starts(self, wanted: list[str], compared: _Comparison) -> list[int]:
        if compared not in self._indexes:
            self._indexes[compared] = defaultdict(set)
            for at, line in enumerate(self._lines):
                self._indexes[compared][compared(line)].add(at)
        each = [self._indexes[compared][compared(line)] for line in wanted]
        rarest = min(range(len(each)), key=lambda step: len(each[step]))
        starts = sorted(at - rarest for at in each[rarest])
        return [at for at in starts if all(at + step in one for step, one in enumerate(each))]

    def places(self, wanted: list[str], start: int) -> list[int]:
        """Where `wanted` begins, from `start` on, by the strictest comparison that finds it."""
        for compared in _COMPARISONS:
            if found := [at for at in self.starts(wanted, compared) if at >= start]:
                return found
        return []


def _place(text: str, lines: _Lines, hunks: Sequence[Hunk], start: int) -> int:
    """Where the first of `hunks` applies, at or after the line `start`."""
    hunk, old = hunks[0], hunks[0].side("-")

    def miss(reason: str, wanted: str) -> MissError:
        return MissError(reason, text, wanted)

    for anchor in hunk.anchors:
        found = lines.starts([anchor], loose.key)
        later = [at for at in found if at >= start]
        if not found:
            raise miss(f"The line after @@, {anchor!r}, is not in the file.", anchor)
        if len(later) > 1 and len(lines.places(old or [anchor], later[0])) > 1:
            raise miss(f"The line after @@, {anchor!r}, occurs {len(later)} times.", anchor)
        start = later[0] if later else start
    if not old:
        if (hunk.anchors or hunk.numbered) and not hunk.at_end:
            raise miss(
                "A hunk that only adds lines needs a line of context.", "".join(hunk.anchors)
            )
        return lines.count
    found = lines.places(old, max(start, lines.count - len(old)) if hunk.at_end else start)
    if not found:
        reason = f"The hunk that begins {old[0][:200]!r} is not in the file, or is out of order."
        raise miss(reason, "\n".join(old))
    alike = (other.side("-") == old for other in hunks)
    if not hunk.anchors and len(found) > 1 and len(found) > sum(alike):
        reason = f"The hunk that begins {old[0][:200]!r} fits {len(found)} places. Add context."
        raise MissError(reason, text, [excerpts.around(at + 1, at + len(old)) for at in found])
    return found[0]


def patched(path: Path, before: bytes, hunks: Sequence[Hunk]) -> bytes:
    if not hunks:
        return before
    files.refuse_binary(path, before)
    encoding = files.encoding_of(before)
    text = before.decode(encoding)
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    rows = [(line or last, end) for line, end, last in _LINE.findall(text, len(bom))]
    lines = _Lines([line for line, _ in rows])
    newline = (Counter(end for _, end in rows if end).most_common(1) or [("\n", 0)])[0][0]
    result, appended, done = [], [], 0
    for number, hunk in enumerate(hunks):
        at, old = _place(text, lines, hunks[number:], done), hunk.side("-")
        if not old:
            appended += [(line, newline) for line in hunk.side("+")]
            continue
        result += rows[done:at]
        pairs = zip(old, (line for line, _ in rows[at : at + len(old)]), strict=True)
        levels = [(indentation.of(one), indentation.of(real)) for one, real in pairs if one.strip()]
        for mark, line in hunk.lines:
            if mark == " ":
                result.append(rows[at])
            if mark != "+":
                at += 1
                continue
            try:
                result.append((indentation.moved(line, levels, strict=True), newline))
            except indentation.UnclearError:
                reason = "A hunk is indented unlike the file. Copy its lines exactly."
                raise MissError(reason, text, [excerpts.around(at, at + len(old))]) from None
        done = at
    result += rows[done:] + appended
    ended = [line + (end or newline) for line, end in result[:-1]]
    ended += (line + end for line, end in result[-1:])
    return files.encoded(bom + "".join(ended), encoding)
