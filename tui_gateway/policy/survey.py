"""One walk of a tree, for everything in it that a command must not simply be given."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from . import sensitive
from .places import WRITERS, Places

Finding = Literal["hidden", "credentials", "socket", "read-only"]
_INSTALLED = ("node_modules", "site-packages")
"""Their keys are other people's test data."""


def survey(root: Path, places: Places) -> Iterator[tuple[Finding, Path]]:
    """Links are not followed, and a folder that is closed as a whole stands for what is in it."""
    stack = [(os.path.realpath(root), False)]
    while stack:
        folder, installed = stack.pop()
        # No file has this name, so it is hidden only where a rule hides every entry.
        if places.hidden_as_listed(f"{folder}/\1") and Path(folder) != places.project:
            yield "hidden", Path(folder)
            continue
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        for entry in entries:
            path, is_folder = entry.path, entry.is_dir(follow_symlinks=False)
            if places.hidden_as_listed(path):
                yield "hidden", Path(path)
            elif entry.name.casefold() == ".git":
                yield "read-only", Path(path)
                yield from (("credentials", file) for file in git_configs_with_secrets(Path(path)))
            elif not (is_folder or entry.is_file() or entry.is_symlink()):
                yield "socket", Path(path)
            elif not installed and _credentials(path, is_folder):
                yield "credentials", Path(path)
            else:
                if not installed and _read_only(path, places):
                    yield "read-only", Path(path)
                if is_folder:
                    stack.append((path, installed or entry.name in _INSTALLED))


def _credentials(path: str, is_folder: bool) -> bool:
    if is_folder:
        return sensitive.named_like_credentials(f"{path}/")
    return sensitive.listed_as_credentials(path)


def _read_only(path: str, places: Places) -> bool:
    locked = places.denying(path, *WRITERS) or places.denying(f"{path}/\1", *WRITERS)
    return bool(locked) or sensitive.named_like_self_running(path)


def git_configs_with_secrets(git: Path) -> list[Path]:
    configs = [git / "config", *git.glob("modules/*/config"), *git.glob("modules/*/*/config")]
    return [file for file in configs if sensitive.holds_credentials(str(file))]
