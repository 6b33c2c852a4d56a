"""The files that a shell command reaches, as far as its words tell."""

import glob
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from . import commands
from .commands import Words

_MOST_FOLDERS = 32
_MOST_MATCHES = 10_000
_PIECE = re.compile(r"""[^\s=:,;@<>|&()'"`]+""")
# Programs that read every file below a folder, and the argument that makes them.
_READS_FOLDERS = {
    **dict.fromkeys(("rg", "ag", "ack", "rgrep", "tar", "zip", "rsync", "diff"), ""),
    **dict.fromkeys(("grep", "egrep", "fgrep"), r"-[^-]*[rRd]|--(rec|der|dir)"),
    "cp": r"-[^-]*[rRa]|--(rec|ar)",
    "git": r"grep$|--no-index",
    "find": r"-(exec|ok)",
}
_NAMES_ITS_FOLDERS = ("tar", "zip", "rsync", "diff", "cp")
_SEARCH_FLAGS = {"grep": r"-[rRnilLwxvFEPHhcosqIa]+", "rg": r"-[nilwxvFPHcosSqau]+"}
"""Options that are known to take no value."""
_WRITERS = ("rm", "rmdir", "mv", "tee", "touch", "truncate", "chmod", "dd", "shred", "unlink")
_WRITES_LAST = ("cp", "ln", "install", "rsync")
_MESSAGE_OPTION = re.compile(r"-[asq]*m|--message")
_HEREDOC_MESSAGE = re.compile(
    r"""(git commit (?:-[\w-]+ )*?-[asq]*m )"\$\(cat <<'(\w+)'\n(?:(?!\2).*\n)*\2\n\s*\)\""""
)
_PASSES_OUTPUT_ON = re.compile(r"(?<!\|)\|(?!\|)|[`(]")


class Reach(Struct):
    folders: list[Path]
    """Where it may run. Any `cd` may or may not have taken effect."""
    named: list[Path] = []
    written: list[Path] = []
    trees: list[Path] = []
    """Folders that it reads to any depth."""
    unsure: bool = False
    """It moves or matches too much to follow."""


def reach(command: str, folder: Path) -> Reach:
    found = Reach([start := _entered(command, folder)])
    found.named += [start] if start != folder else []
    command = _HEREDOC_MESSAGE.sub(r"\1message", command)
    only_printed = not _PASSES_OUTPUT_ON.search(command)
    for words in commands.everything_run(command):
        program, arguments = words[0].rpartition("/")[2], words[1:]
        if program in ("echo", "printf") and only_printed:
            continue
        naming = dict.fromkeys(_without_prose(program, arguments))
        paths = [path for word in naming for path in _existing(word, found)]
        found.named += paths
        for word in _written(program, arguments):
            found.written += _paths(word, found)
        if _reads_folders(program, words):
            found.trees += filter(os.path.isdir, paths)
            if not _names_where(program, arguments):
                found.trees += found.folders
        if program in ("cd", "pushd"):
            targets = [word for word in arguments if word not in ("-L", "-P", "--")] or ["~"]
            moved = dict.fromkeys([*found.folders, *_paths(targets[0], found)])
            found.unsure |= len(moved) > _MOST_FOLDERS or targets[0] == "-"
            found.folders = list(moved)[:_MOST_FOLDERS]
    for word, writes in commands.other_words(command):
        found.named += _existing(word, found)
        if writes:
            found.written += _paths(word, found)
    found.folders = list(dict.fromkeys([folder, *found.folders]))
    found.named, found.trees = list(dict.fromkeys(found.named)), list(dict.fromkeys(found.trees))
    return found


def _entered(command: str, folder: Path) -> Path:
    """Where a leading `cd` goes, if nothing else runs unless it got there. Otherwise `folder`."""
    parts = ("cd " in command and commands.understood(command)) or []
    if len(parts) < 2 or parts[0].piped or any(p.joint not in ("&&", "|") for p in parts[1:]):
        return folder
    if not (plain := re.fullmatch(r"cd ([\w./][\w./-]*)", parts[0].text)):
        return folder
    target = os.path.normpath(folder / plain[1])
    return Path(target) if os.path.realpath(target) == target else folder


def _without_prose(program: str, arguments: Words) -> Words:
    """A commit's message may speak of a file, and reaches none."""
    if program != "git" or arguments[:1] not in (["commit"], ["tag"], ["stash"]):
        return arguments
    end = arguments.index("--") if "--" in arguments else len(arguments)
    pairs = itertools.pairwise(["", *arguments[:end]])
    kept = [word for before, word in pairs if not _MESSAGE_OPTION.fullmatch(before)]
    return [*kept, *arguments[end:]]


def _paths(word: str, found: Reach) -> list[Path]:
    word = re.sub(r"^\$\{?HOME\b\}?", "~", re.sub(r"^\$\{?PWD\b\}?", ".", word))
    name = os.path.expanduser(word)
    paths = []
    for folder in found.folders:
        paths.append(folder / name)
        if glob.has_magic(name):
            matches = list(itertools.islice(glob.iglob(name, root_dir=folder), _MOST_MATCHES))
            found.unsure |= len(matches) == _MOST_MATCHES
            paths += (folder / match for match in matches)
    return paths


def _existing(word: str, found: Reach) -> Iterator[Path]:
    """A file may be named by a part of a word: `--file=a`, `-fa`, `HEAD:a`, `open('a')`."""
    names = {word, *_PIECE.findall(word), *commands.alternatives(word)}
    if re.match(r"-[A-Za-z].", word):
        names.add(word[2:])
    for name in filter(None, names):
        yield from filter(os.path.lexists, _paths(name, found))


def _written(program: str, arguments: Words) -> Words:
    operands = [word.removeprefix("of=") for word in arguments if not word.startswith("-")]
    in_place = program in ("sed", "perl") and any(re.match(r"-\w*i|--in", w) for w in arguments)
    if program in _WRITERS or in_place:
        return operands
    if program in _WRITES_LAST and operands:
        *sources, last = operands
        return [last, *(f"{last}/{os.path.basename(source)}" for source in sources)]
    return []


def _reads_folders(program: str, words: Words) -> bool:
    how = _READS_FOLDERS.get(program)
    return how is not None and any(re.match(how, word) for word in words)


def _names_where(program: str, arguments: Words) -> bool:
    """Whether it is certain that the program does not fall back on the working folder."""
    if program in _NAMES_ITS_FOLDERS:
        return True
    if program == "find":
        return bool(arguments) and not arguments[0].startswith(("-", "(", "!"))
    flags = _SEARCH_FLAGS.get(program)
    operands = [
        word
        for before, word in itertools.pairwise(["", *arguments])
        if not word.startswith("-")
        and (not before.startswith("-") or "=" in before or (flags and re.fullmatch(flags, before)))
    ]
    return bool(flags) and len(operands) > 1
