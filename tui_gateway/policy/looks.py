"""Commands that only look. A program or an option that is not listed here is not one of them."""

import glob
import itertools
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from . import commands, git_looks, searches
from .command_patterns import risky
from .commands import Part, Words
from .places import Places
from .sight import DoubtError, Sight, parse
from .survey import survey

_MOST_MATCHES = 10_000
_QUICKLY_PARSED_CHARS = 2000
_DIGITS = "0123456789"
_READERS = {
    "cat": ("AbeEnstTv", "number"),
    "head": (f"{_DIGITS}qvn:c:", "lines= bytes="),
    "tail": (f"{_DIGITS}qvn:c:", "lines= bytes="),
    "wc": ("clmwL", "lines words bytes chars"),
    "nl": ("b:n:w:s:v:", ""),
    "tac": ("", ""),
    "cut": ("sb:c:d:f:", ""),
    "sort": ("bdfghnrsuVk:t:", "reverse unique numeric-sort"),
    "uniq": ("cdiu", "count"),
    "diff": ("abBciqsuwyU:", "brief"),
    "cmp": ("ls", ""),
    "file": ("bi", "mime mime-type"),
    "od": ("abcdxvA:t:N:j:", ""),
    "md5sum": ("", ""),
    "sha256sum": ("", ""),
    "sed": ("n", ""),
}
_LISTERS = {
    "ls": ("1aAdFGhilnoprRsStU", "all almost-all human-readable group-directories-first"),
    "tree": ("adfFhisL:I:P:", "dirsfirst noreport gitignore"),
    "du": ("achkmsd:", "max-depth="),
    "stat": ("c:", "format="),
    "realpath": ("", ""),
}
_ODD_BUNDLES = {"head": r"-\d+\D", "tail": r"-\d+\D", "tree": r"-\w*[LIP]."}
"""Joined options that the program does not read as `getopt` does."""
_WITHOUT_FILES = ("pwd", "echo", "true", "tr", "basename", "dirname", "which")
_FIND_FLAGS = r"-(print0?|prune|empty|not|o|or|a|and|quit|depth)|[!()]"
_FIND_TESTS = r"-(i?name|i?path|i?regex|type|m(ax|in)depth|size|mtime|mmin|perm)"
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)


def is_known(program: str) -> bool:
    return program in (*_READERS, *_LISTERS, *_WITHOUT_FILES, *searches.PROGRAMS, "find", "cd")


def changes_nothing(command: str) -> bool:
    """Whether its words alone show that it writes no file. It is quick, and reads no disk."""

    def harmless(words: Words) -> bool:
        if words[0] == "git":
            return git_looks.changes_nothing(words[1:])
        return is_known(words[0]) and not risky(words)

    parts = commands.understood(command) if len(command) <= _QUICKLY_PARSED_CHARS else None
    return parts is not None and all(harmless(part.words) for part in parts)


def look(part: Part, folder: Path, places: Places, env: Mapping[str, str]) -> Sight | None:
    """What `part` would show if it ran in `folder`, or None if it may do more than look."""
    program = part.words[0]
    if not (is_known(program) or program == "git") or is_replaced(program, folder, places, env):
        return None
    arguments: Words = []
    matched: Words = []
    for raw, word in zip(part.raw[1:], part.words[1:], strict=True):
        if (words := _expanded(raw, word, folder)) is None:
            return None
        arguments += words
        matched += words if words != [word] else []
    try:
        sight = _look(program, arguments, folder, places, env)
    except DoubtError as error:
        return Sight(doubt=str(error))
    if sight:
        # The shell may sort the matches otherwise, so any of them may be taken for a file.
        shows = program in _READERS or program in searches.PROGRAMS
        (sight.read if shows else sight.listed).extend(folder / name for name in matched)
        if any(_through_proc(folder / word) for word in arguments):
            sight.doubt = "It reads through /proc."
    return sight


def is_replaced(program: str, folder: Path, places: Places, env: Mapping[str, str]) -> bool:
    """Whether PATH finds a program of the project's under this name."""
    entries = env.get("PATH", os.defpath).split(os.pathsep)
    found = shutil.which(program, path=os.pathsep.join(str(folder / entry) for entry in entries))
    if not found or not places.is_project:
        return False
    return places.inside(Path(found).parent) or places.inside(Path(found))


def _expanded(raw: str, word: str, folder: Path) -> Words | None:
    """What bash makes of a word, or None where that is not certain."""
    bare = _QUOTED.sub("_", raw)
    if raw.startswith("~/"):
        word = os.path.expanduser(word)
    elif re.search("(^|[=:])~", bare):
        return None
    if not glob.has_magic(bare):
        return [word]
    # Only a star means the same everywhere, and an older bash lets `.*` match `..`.
    if re.search(r"[?\[]|(^|/)\.\*+\.?\**(/|$)", word) or bare.count("*") != word.count("*"):
        return None
    matches = sorted(itertools.islice(glob.iglob(word, root_dir=folder), _MOST_MATCHES))
    if len(matches) == _MOST_MATCHES or any(name.startswith("-") for name in matches):
        return None
    return matches or [word]


def _through_proc(path: Path, depth: int = 0) -> bool:
    """`/proc/self` leads elsewhere for the command than for us."""
    for link in filter(os.path.islink, (*reversed(path.parents), path)):
        if depth > 8 or fnmatchcase(f"{os.path.realpath(link.parent)}/", "/proc/*"):
            return True
        if _through_proc(link.parent.resolve() / os.readlink(link), depth + 1):
            return True
    return False


def _look(
    program: str, arguments: Words, folder: Path, places: Places, env: Mapping[str, str]
) -> Sight | None:
    if (odd := _ODD_BUNDLES.get(program)) and any(re.match(odd, word) for word in arguments):
        return None
    if program == "git":
        return git_looks.look(arguments, folder, places, env)
    if program in searches.PROGRAMS:
        return searches.look(program, arguments, folder, places, env)
    if program == "find":
        return _find(arguments, folder, places)
    if program in _READERS:
        return _read(program, arguments, folder)
    if program in _LISTERS and (parsed := parse(arguments, *_LISTERS[program])):
        roots = [folder / name for name in parsed.operands or ["."]]
        deep = program in ("tree", "du") or parsed.has("-R")
        return Sight(listed=[*roots, *(_hidden_below(roots, places) if deep else ())])
    return Sight() if program in _WITHOUT_FILES else None


def _read(program: str, arguments: Words, folder: Path) -> Sight | None:
    if not (parsed := parse(arguments, *_READERS[program])):
        return None
    names = parsed.operands
    if program == "sed":  # Its scripts can write and run, so only printing lines is a look.
        if not names or not re.fullmatch(r"[\d,$]+p(; ?[\d,$]+p)*", names[0]):
            return None
        names = names[1:]
    if program == "uniq" and len(names) > 1:  # It writes to the second.
        return None
    files = [folder / name for name in names if name != "-"]
    if program == "diff" and any(map(os.path.isdir, files)):
        raise DoubtError("It compares whole folders.")
    return Sight(read=files)


def _find(arguments: Words, folder: Path, places: Places) -> Sight | None:
    names = list(itertools.takewhile(lambda word: not re.match(r"[-!(),]", word), arguments))
    expression = iter(arguments[len(names) :])
    for word in expression:
        if re.fullmatch(_FIND_TESTS, word):
            next(expression, None)
        elif not re.fullmatch(_FIND_FLAGS, word):
            return None
    roots = [folder / name for name in names or ["."]]
    return Sight(listed=[*roots, *_hidden_below(roots, places)])


def _hidden_below(roots: list[Path], places: Places) -> Iterator[Path]:
    if places.hiding or any(map(places.inside, places.private)):
        for root in filter(places.inside, roots):
            yield from (path for finding, path in survey(root, places) if finding == "hidden")
