"""The path that the model probably meant."""

import difflib
import itertools
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from ..policy.gate import Gate
from . import walk

_MOST_FILES = 20_000
_MOST_SUGGESTED = 3


def _likely(name: str, names: Collection[str]) -> Iterator[list[str]]:
    """The likeliest first, which are also the quickest to find."""
    yield [name]
    stem = os.path.splitext(name)[0]
    yield [other for other in names if os.path.splitext(other)[0] == stem]
    yield difflib.get_close_matches(name, names, 10, 0.75)


def for_missing(path: Path, gate: Gate) -> str:
    """A sentence, or nothing. It names only files that could be read without asking."""
    places = gate.places
    if not places.is_project:
        return ""
    by_name: dict[str, list[str]] = {}
    for file in itertools.islice(walk.files(places.project), _MOST_FILES):
        by_name.setdefault(file.rpartition("/")[2].lower(), []).append(file)

    def likeness(file: str) -> float:
        return difflib.SequenceMatcher(None, places.shown(Path(file)), places.shown(path)).ratio()

    for names in _likely(path.name.lower(), by_name):
        found = sorted((f for one in names for f in by_name.get(one, ())), key=likeness)
        readable = filter(gate.permissions.may_read, map(Path, reversed(found)))
        if best := list(itertools.islice(readable, _MOST_SUGGESTED)):
            return f"Did you mean {' or '.join(map(places.shown, best))}?"
    return ""


def for_folder(folder: Path, gate: Gate) -> str:
    """The end of a sentence that names some files in `folder`, if the model may see them."""
    if not gate.permissions.may_read(folder):
        return ""
    files = (path for path in sorted(folder.iterdir()) if path.is_file())
    visible = (gate.places.shown(path) for path in files if not gate.places.hidden(path))
    names = list(itertools.islice(visible, 10))
    return f", such as {', '.join(names)}" if names else ""
