"""Finding text whose spacing or typography the model got wrong. Every other character must be
the same: nothing here matches by similarity."""

import bisect
import re
import unicodedata
from collections.abc import Iterator

_PLAIN = {
    **dict.fromkeys("‘’‚‛", "'"),
    **dict.fromkeys("“”„‟", '"'),
    **dict.fromkeys("‐‑‒–—―−", "-"),
    **dict.fromkeys("\u200b\ufeff\u00ad", ""),
}
_EM_DASHES = ("-", "--")
_TOKEN = re.compile(r"[\w\u0300-\u036f]+|\S")
_STRING = re.compile(r"""(?:"[^"\n]*"|'[^'\n]*')""")
_SPACE = r"[^\S\n]"
_OPERATOR = re.compile(r"[-+*/<>=!&|]{2}")
_JOINED = re.compile(r"\w[\w\u0300-\u036f]|\d\.\d")


class _Plain:
    """Text with plain quotes, dashes and letter forms, and the way back to its positions."""

    def __init__(self, text: str, em_dash: str = "-") -> None:
        self._resized = [(0, 0, 0)]
        """For each character that changed length: its start and end here, and its end there."""
        forms = {**_PLAIN, "—": em_dash}

        def plain(found: re.Match[str]) -> str:
            form = forms.get(found[0], unicodedata.normalize("NFKD", found[0]))
            if len(form) != 1:
                _, here, there = self._resized[-1]
                start = found.start() + here - there
                self._resized.append((start, start + len(form), found.end()))
            return form

        self.text = re.sub(r"[^\x00-\x7f]", plain, text)

    def original(self, at: int) -> int | None:
        """None in the middle of what was one character."""
        index = bisect.bisect_right(self._resized, at, key=lambda resized: resized[1])
        if index < len(self._resized) and self._resized[index][0] < at:
            return None
        _, here, there = self._resized[index - 1]
        return at + there - here


def _strings(text: str) -> list[str]:
    """Between quotes, a space is not the same as none."""
    return [re.sub(r"\s+", " ", string) for string in _STRING.findall(text)]


def key(line: str) -> tuple[str, ...]:
    """The same for lines that differ only in spacing or typography."""
    plain = line if line.isascii() else _Plain(line).text
    return (*_TOKEN.findall(plain), *_strings(plain))


def _pattern(wanted: str) -> re.Pattern[str]:
    def line(text: str) -> str:
        pieces, last = [], ""
        for token in _TOKEN.findall(text):
            if last:
                pieces.append(_SPACE + ("++" if _JOINED.match(last[-1] + token) else "*+"))
            pieces.append(re.escape(last := token))
        return "".join(pieces)

    return re.compile(rf"{_SPACE}*+\n\s*+".join(filter(None, map(line, wanted.split("\n")))))


def occurrences(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, int]]:
    """Those that overlap too: `aa` has two readings in `aaa`."""
    at = 0
    while found := pattern.search(text, at):
        yield found.span()
        at = found.start() + 1


def _splits_token(text: str, at: int) -> bool:
    return at > 0 and any(pattern.match(text, at - 1) for pattern in (_JOINED, _OPERATOR))


def spans(text: str, wanted: str) -> list[tuple[int, int]]:
    """Where `wanted` is, from its first visible character to its last."""
    found = set()
    for em_dash in _EM_DASHES if "—" in text or "—" in wanted else _EM_DASHES[:1]:
        plain, sought = _Plain(text, em_dash), _Plain(wanted, em_dash).text
        for first, last in occurrences(_pattern(sought), plain.text) if sought.strip() else ():
            if _splits_token(plain.text, first) or _splits_token(plain.text, last):
                continue
            start, end = plain.original(first), plain.original(last)
            same = _strings(plain.text[first:last]) == _strings(sought)
            if same and start is not None and end is not None:
                found.add((start, end))
    return sorted(found)
