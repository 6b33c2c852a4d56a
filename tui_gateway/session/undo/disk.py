"""Reading a file as a `Version`, and putting one back. Links are never followed."""

import os
import stat
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sessions.checkpoints import Edit, Version
from sessions.files import write_atomic


def status(path: str) -> os.stat_result | None:
    """None unless it is a file or a link."""
    with suppress(FileNotFoundError, NotADirectoryError):
        found = os.lstat(path)
        if stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
            return found
    return None


def births(paths: list[str]) -> dict[str, float]:
    """When each file was made, as far as its file system knows. Only `stat` can ask Linux."""
    if sys.platform == "darwin":
        return {path: os.lstat(path).st_birthtime for path in paths}
    listed = subprocess.run(
        ["xargs", "-0r", "stat", "--printf", r"%.3W %n\0"],
        input=b"\0".join(map(os.fsencode, paths)),
        env={"PATH": os.defpath},
        capture_output=True,
    )
    rows = (row.split(" ", 1) for row in os.fsdecode(listed.stdout).split("\0")[:-1])
    return {path: float(born) for born, path in rows if float(born)}


def linked(folder: str) -> bool:
    """Whether what is listed in this folder really lies elsewhere."""
    return os.path.realpath(folder) != folder


def read(path: str) -> Version:
    return read_found(path, found) if (found := status(path)) else Version()


def read_found(path: str, found: os.stat_result) -> Version:
    if stat.S_ISLNK(found.st_mode):
        return Version.of(os.fsencode(os.readlink(path)), link=True)
    with open(path, "rb", buffering=0) as file:
        return Version.of(file.read(), stat.S_IMODE(found.st_mode))


def put(path: Path, version: Version, cwd: Path, project: Path) -> None:
    """A folder of the project that this leaves empty is removed too."""
    if version.data is None:
        path.unlink()
        with suppress(OSError):
            for folder in path.parents:
                if not folder.is_relative_to(project) or cwd.is_relative_to(folder):
                    break
                folder.rmdir()
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if version.link or path.is_symlink():
        path.unlink(missing_ok=True)
    if version.link:
        path.symlink_to(os.fsdecode(version.data))
    else:
        write_atomic(path, version.data, version.mode)


def transformed(version: Version, change: Callable[[bytes], bytes]) -> Version:
    return version if version.data is None else replace(version, data=change(version.data))


def sealed(edit: Edit, seal: Callable[[bytes], bytes]) -> Edit:
    return Edit(edit.path, transformed(edit.before, seal), transformed(edit.after, seal))
