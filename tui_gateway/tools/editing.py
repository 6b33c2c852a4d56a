"""Replacing text in a file. A slip in `old` is accepted only where it leaves one reading."""

import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from . import files, fitting, indentation, joined, loose
from .excerpts import MissError
from .indentation import UnclearError
from .output import ToolError

Replacement = tuple[int, int, str]

_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", **{mark: mark for mark in "\"'`$/\\"}}
_ESCAPE = re.compile(r"\\(.)")
_LINE_NUMBER = re.compile(r" *L?(\d+)(?:\t|→| ?[:|│] ?|$)")
_MOST_COUNTED = 1000


class Edit(Struct, frozen=True, forbid_unknown_fields=True):
    old: str
    new: str
    replace_all: bool | None = None


def _unescaped(text: str, kinds: set[str]) -> str:
    plain = _ESCAPE.sub(lambda found: _ESCAPED[found[1]] if found[1] in kinds else found[0], text)
    return plain.replace("\r\n", "\n")


def _splits_a_string(text: str) -> bool:
    return any(line.count(quote) % 2 for line in text.split("\n") for quote in "\"'")


def _unescaped_alike(old: str, new: str, kinds: set[str]) -> str:
    """`new` without the escapes that `old` had too many of, unless some may be meant."""
    used = set(_ESCAPE.findall(new))
    if not used & kinds:
        return new
    plain, bare = _unescaped(new, kinds), _ESCAPE.sub("", new)
    mixed = any(_ESCAPED[kind] in bare for kind in used & kinds)
    if mixed or used - kinds - set(_ESCAPE.findall(old)):
        raise UnclearError
    if "n" in kinds and _splits_a_string(plain) and not _splits_a_string(_unescaped(old, kinds)):
        raise UnclearError
    return plain


def _without_numbers(text: str) -> str:
    lines = ((line, _LINE_NUMBER.match(line)) for line in text.split("\n"))
    return "\n".join(line[number.end() :] if number else line for line, number in lines)


def _is_numbered(old: str) -> bool:
    found = [_LINE_NUMBER.match(line) for line in old.strip("\n").split("\n")]
    numbers = [int(number[1][:12]) for number in found if number]
    return len(numbers) == len(found) and all(b == a + 1 for a, b in itertools.pairwise(numbers))


def _exactly(text: str, old: str, new: str, every: bool) -> list[Replacement]:
    old_lines, new_lines = old.split("\n"), new.split("\n")
    pattern = re.compile(r"\r?\n".join(map(re.escape, old_lines)))
    if every:
        spans = [found.span() for found in pattern.finditer(text)]
    else:
        overlapping = itertools.islice(loose.occurrences(pattern, text), _MOST_COUNTED)
        spans = list({end: (start, end) for start, end in reversed(list(overlapping))}.values())
    newline = files.newline_of(text)

    def replacement(found: str) -> str:
        """In a file of mixed endings, a line that is only context keeps its own."""
        endings = dict(zip(old_lines, re.findall(r"\r?\n", found), strict=False))
        return "".join(x + endings.get(x, newline) for x in new_lines[:-1]) + new_lines[-1]

    return [(start, end, replacement(text[start:end])) for start, end in sorted(spans)]


def _loosely(path: Path, text: str, old: str, new: str) -> list[Replacement]:
    strict, newline = indentation.significant(path), files.newline_of(text)
    fits = (fitting.fitted(text, span, old, new, strict) for span in loose.spans(text, old))
    return [(start, end, body.replace("\n", newline)) for start, end, body in filter(None, fits)]


def _readings(path: Path, text: str, edit: Edit) -> Iterator[list[Replacement]]:
    """What each reading of the edit would replace, the most literal first."""
    old, new = (part.replace("\r\n", "\n") for part in (edit.old, edit.new))
    every = bool(edit.replace_all)
    yield _exactly(text, old, new, every)
    yield _loosely(path, text, old, new)
    if _is_numbered(old):
        # The line end makes it match only up to the end of a line.
        bare_old, bare_new = (_without_numbers(part.removesuffix("\n")) for part in (old, new))
        found = _loosely(path, text, f"{bare_old}\n", f"{bare_new}\n" if new else "")
        yield [one for one in found if one[0] == fitting.line_start(text, one[0])]
    escapes = set(_ESCAPE.findall(old)) & set(_ESCAPED)
    for kinds in filter(None, (escapes, escapes - set("ntr\\"))):
        if loose.spans(text, plain_old := _unescaped(old, kinds)):
            plain_new = _unescaped_alike(old, new, kinds)
            yield _exactly(text, plain_old, plain_new, every)
            yield _loosely(path, text, plain_old, plain_new)
    yield joined.replacements(text, old, new)


def _overlap(replacements: Sequence[Replacement]) -> bool:
    return any(one[1] > other[0] for one, other in itertools.pairwise(replacements))


def _placed(path: Path, text: str, edit: Edit) -> list[Replacement]:
    def miss(reason: str) -> MissError:
        return MissError(reason, text, edit.old)

    if not edit.old:
        if not text:
            return [(0, 0, edit.new)]
        raise miss("`old` is empty. To add text, put a line next to it in both `old` and `new`.")
    if edit.old == edit.new:
        raise miss("`old` and `new` are the same. `new` must be the text as it should become.")
    try:
        found = next(filter(None, _readings(path, text, edit)), [])
    except UnclearError:
        raise miss("`old` is indented or escaped unlike the file. Copy it exactly.") from None
    if not found and edit.old == path.name:
        raise ToolError(
            "edit_file changes only the text in a file. Use shell to rename it with mv."
        )
    if not found:
        raise miss("`old` does not occur in the file. Copy it exactly from the file's text.")
    if len(found) > 1 and (not edit.replace_all or _overlap(found)):
        lines = sorted({text.count("\n", 0, start) + 1 for start, _, _ in found[:5]})
        count = f"{len(found)}{' or more' if len(found) == _MOST_COUNTED else ''}"
        raise MissError(
            f"`old` occurs {count} times. Add a neighbouring line to `old` and `new`, "
            "or set replace_all to change them all.",
            text,
            [(line - 1, line + edit.old.count("\n") + 1) for line in lines],
        )
    return found


def _replaced(text: str, replacements: Sequence[Replacement]) -> str:
    pieces: list[str] = []
    at = 0
    for start, end, body in replacements:
        pieces += (text[at:start], body)
        at = end
    return "".join(pieces) + text[at:]


def _all_replaced(path: Path, text: str, edits: Sequence[Edit]) -> str:
    """Some clients' edits all refer to the file as it was; others' build on each other."""
    if len(edits) == 1:
        return _replaced(text, _placed(path, text, edits[0]))
    with suppress(MissError):
        together = sorted(one for edit in edits for one in _placed(path, text, edit))
        if not _overlap(together):
            return _replaced(text, together)
    result = text
    for number, edit in enumerate(edits, 1):
        try:
            result = _replaced(result, _placed(path, result, edit))
        except MissError as error:
            reason = f"Edit {number} of {len(edits)} failed, so none was made: {error}"
            raise MissError(reason, text, edit.old) from None
    return result


def edited(path: Path, before: bytes | None, edits: Sequence[Edit]) -> bytes:
    if not edits:
        raise ToolError("Not changed: `edits` is empty.")
    if before is None and edits[0].old:
        raise files.MissingFileError(path, "Use write_file to create it.")
    data = before or b""
    files.refuse_binary(path, data)
    encoding = files.encoding_of(data)
    text = data.decode(encoding)
    result = _all_replaced(path, text, edits)
    if result == text and before is not None:
        reason = "The file already reads as this edit would leave it."
        raise MissError(reason, text, edits[0].new)
    return files.encoded(result, encoding)
