"""Git checkouts, as far as their files tell without running git."""

import os
from pathlib import Path


def checkout_of(folder: Path) -> Path | None:
    """The top of the checkout that holds `folder`."""
    return next((top for top in (folder, *folder.parents) if os.path.exists(top / ".git")), None)


def pointed_to(file: Path) -> Path:
    """The path that a `.git` or `gitdir` file holds."""
    if not file.is_file():
        raise FileNotFoundError(file)
    text = os.fsdecode(file.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
    return Path(os.path.realpath(file.parent / text))


def main_checkout(top: Path) -> Path:
    """The checkout that the worktree at `top` was added to, or else `top`. Anyone can write a
    `.git` file that claims a repository, so the repository has to name the worktree too."""
    try:
        record = pointed_to(top / ".git")
        linked = pointed_to(record / "gitdir") == top.resolve() / ".git"
    except (OSError, ValueError):
        return top
    return record.parents[2] if linked and record.parts[-3:-1] == (".git", "worktrees") else top


def in_worktree(folder: Path) -> bool:
    top = checkout_of(folder)
    return top is not None and main_checkout(top) != top
