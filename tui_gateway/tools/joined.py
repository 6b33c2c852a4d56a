"""An edit that gives several of the file's lines as one, with spaces for the line ends."""

import itertools
import re

from .line_diff import common_start

_LONGEST = 2000


def replacements(text: str, old: str, new: str) -> list[tuple[int, int, str]]:
    """Only what differs between `old` and `new` is replaced, so the file keeps its lines. That
    has one reading where it is within a line, and word for word."""
    old_words, new_words = old.split(), new.split()
    if "\n" in old.strip() + new.strip() or len(old) > _LONGEST:
        return []
    start = common_start(old_words, new_words)
    end = common_start(old_words[start:][::-1], new_words[start:][::-1])
    gone, come = (words[start : len(words) - end] for words in (old_words, new_words))
    if len(gone) != len(come) or not 0 < len(gone) < len(old_words):
        return []
    pattern = r"\s+".join(f"({re.escape(word)})" for word in old_words)
    found = list(itertools.islice(re.finditer(rf"(?<!\S)(?={pattern}(?!\S))", text), 2))
    if len(found) != 1:
        return []
    match = found[0]
    changed = text[match.start(start + 1) : match.end(start + len(gone))]
    if changed != " ".join(gone) or "\n" not in text[match.start(1) : match.end(len(old_words))]:
        return []
    return [(match.start(start + 1), match.end(start + len(gone)), " ".join(come))]
