"""The project's files by name, so that a model need not guess at paths."""

import json
import os
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ..base.rules import wildcard
from ..policy.places import Places
from ..tools import walk

MAX_MAP_CHARS = 1500
_MAX_FOLDERS = 100
_MAX_ENTRIES = 1000
"""Of one folder. With `_MAX_FOLDERS` it bounds the work, however large the project is."""


def _shown(places: Places, path: str) -> bool:
    if places.hidden_as_listed(path) or places.denying(path, "glob"):
        return False
    # One such name would have every request denied.
    rules = (rule for rule in places.deny if rule.tool == "model_request")
    return not any(wildcard(rule.pattern, _name(places, path)) for rule in rules)


def _name(places: Places, path: str) -> str:
    """A name is the repository's text, so it must not pass for words or a tag of ours."""
    name = path.removeprefix(os.path.join(places.cwd, ""))
    if name.isprintable() and not any(mark in name for mark in "<, "):
        return name
    return json.dumps(name).replace("<", r"\u003c")


def _listing(places: Places, folder: str, ignores: walk.Ignores) -> tuple[list[str], walk.Ignores]:
    """Paths in a folder, those of folders ending in a slash, and the ignore rules below it."""
    ignores = ignores + walk.ignores_in(Path(folder))
    found = islice(walk.entries(Path(folder), ignores), _MAX_ENTRIES)
    return sorted(path for path in found if _shown(places, path.rstrip("/"))), ignores


def _size(places: Places, paths: list[str]) -> int:
    return sum(len(_name(places, path)) + len(", ") for path in paths)


def _that_fit(places: Places, paths: list[str]) -> Iterator[str]:
    """Folders first, as they say most about a project."""
    room = MAX_MAP_CHARS
    for path in sorted(paths, key=lambda path: not path.endswith("/")):
        if (room := room - _size(places, [path])) >= 0:
            yield path


def _paths(places: Places) -> tuple[list[str], bool]:
    """Breadth first, each folder giving way to its entries if they fit. Also whether that is all."""
    top, ignores = _listing(places, str(places.cwd), walk.ignores_above(places.cwd))
    paths = list(_that_fit(places, top))
    whole = len(paths) == len(top) < _MAX_ENTRIES
    room = MAX_MAP_CHARS - _size(places, paths)
    # Folders such as .github wait until the rest of their level has had its turn.
    folders = sorted((p for p in paths if p.endswith("/")), key=lambda p: Path(p).name[0] == ".")
    waiting = deque((folder, ignores) for folder in folders)
    for _ in range(_MAX_FOLDERS):
        if not waiting:
            break
        folder, ignores = waiting.popleft()
        inside, ignores = _listing(places, folder, ignores)
        growth = _size(places, inside) - _size(places, [folder])
        if growth > room:
            whole = False
        elif inside:
            room -= growth
            paths.remove(folder)
            paths += inside
            waiting += ((path, ignores) for path in inside if path.endswith("/"))
    return sorted(paths), whole and not waiting


def _is_empty(folder: Path) -> bool:
    try:
        return set(os.listdir(folder)) <= {".git"}
    except OSError:
        return False


class ProjectMap:
    """It reads the disk, so make it in a thread. Empty where the folder is no project."""

    def __init__(self, places: Places) -> None:
        self._places = places
        listed = places.is_project and _shown(places, str(places.cwd))
        self.paths, self.whole = _paths(places) if listed else ([], True)
        self._empty = listed and not self.paths and _is_empty(places.cwd)

    def note(self) -> str:
        if self._empty:
            return "<system-note>The current directory (./) is empty.</system-note>"
        if not self.paths:
            return ""
        names = ", ".join(_name(self._places, path) for path in self.paths)
        some = "Files" if self.whole else "Some of the files"
        return f"<system-note>{some} in the current directory: {names}</system-note>"
