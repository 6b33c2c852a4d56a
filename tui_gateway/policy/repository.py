"""A git repository, and whether looking at it could start a program that it names."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from ..base.checkouts import pointed_to
from ..base.patterns import lazy_pattern
from .places import Places
from .sight import DoubtError, output

# Settings that start nothing while git only looks. An alias cannot replace a built-in command.
_HARMLESS = lazy_pattern(
    r"""
    core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode
        |symlinks|autocrlf|safecrlf|eol|quotepath|abbrev|whitespace|untrackedcache|longpaths
        |sparsecheckout(cone)?|commentchar|hookspath|editor|sshcommand|worktree|excludesfile)
    |(user|author|committer|branch|alias|color|advice|pull|push|fetch|rebase|rerere|init|gc|gui|pack
        |index|http|url|credential|include|includeif|submodule|maintenance|feature)\..*
    |remote\.(pushdefault|.*\.(url|pushurl|fetch|push|tagopt|prune|mirror|gh-resolved))
    |extensions\.(worktreeconfig|objectformat|refstorage|relativeworktrees)
    |commit\.(gpgsign|template|verbose)|tag\.gpgsign|gpg\.format|merge\.(ff|conflictstyle)
    |diff\.(renames|algorithm|colormoved|noprefix)|status\.(showuntrackedfiles|short|branch)
    |lfs\.(repositoryformatversion|.*\.access)
    """,
    re.VERBOSE,
)
# The user's own settings that a repository can set off, by its attributes or its submodules.
_SET_OFF = lazy_pattern(r"filter\.(?!lfs\.).*|diff\..*\.(textconv|command)|diff\.submodule")
_DEEPEST = 4


class Repository:
    def __init__(self, folder: Path, places: Places, env: Mapping[str, str]) -> None:
        self.folder, self._places = folder, places
        self._env = {**env, "GIT_OPTIONAL_LOCKS": "0"}
        asked = ("--git-dir", "--git-common-dir", "--git-path", "hooks", "--show-toplevel")
        lines = os.fsdecode(self.git("rev-parse", *asked)).splitlines()
        paths = [Path(os.path.realpath(folder / line)) for line in lines]
        self.exists = bool(paths)
        if self.exists and len(paths) != 4:
            raise DoubtError(f"{folder} is in a bare repository, or in git's own folder.")
        self._own, self.common, self.hooks, self.top = paths or [folder] * 4

    def git(self, *arguments: str, feed: bytes = b"") -> bytes:
        return output(["git", *arguments], self.folder, self._env, feed)

    def fields(self, *arguments: str) -> list[str]:
        """The output of a command that separates with NUL. Raises DoubtError if it fails."""
        printed = output(["git", *arguments], self.folder, self._env, check=True)
        return [os.fsdecode(field) for field in printed.split(b"\0") if field]

    def check(self, depth: int = 0) -> None:
        """Raises DoubtError. Until this has passed, nothing may read the index or an object."""
        fields = self.fields("config", "--list", "--show-scope", "-z")
        settings = [
            (s, e.partition("\n")[0]) for s, e in zip(fields[::2], fields[1::2], strict=True)
        ]
        if not settings or not self._belongs({key for _, key in settings}):
            raise DoubtError(f"The repository at {self.folder} is not the project's own.")
        for scope, key in settings:
            if scope in ("local", "worktree") and not _HARMLESS.fullmatch(key):
                raise DoubtError(f"This repository sets {key}, which may start a program.")
        if os.path.lexists(self.hooks / "post-index-change"):
            raise DoubtError("This repository has a post-index-change hook, which git would run.")
        index = self.fields("ls-files", "--stage", "-z", "--full-name", ":/")
        self._check_drivers([key for _, key in settings if _SET_OFF.fullmatch(key)], index)
        for entry in index:  # Git looks into submodules too, under their own settings.
            if entry.startswith("160000") and os.path.lexists(
                (inner := self.top / entry.partition("\t")[2]) / ".git"
            ):
                if depth == _DEEPEST:
                    raise DoubtError("Its submodules are nested too deeply to check.")
                Repository(inner, self._places, self._env).check(depth + 1)

    def _belongs(self, keys: set[str]) -> bool:
        """Any folder can be made to look like a repository, or to point at someone else's."""
        places = self._places
        if not places.inside(self.top):
            return False
        if places.inside(self.common):
            return ".git" in self.common.relative_to(places.project).parts
        back = self._own / "gitdir"
        if back.is_file():  # A worktree, which its repository knows of.
            return pointed_to(back) == self.top / ".git"
        return "core.worktree" in keys  # A submodule.

    def _check_drivers(self, keys: list[str], index: list[str]) -> None:
        """Raises DoubtError if the repository's attributes may choose one of `keys`."""
        if not keys:
            return
        others = self.fields("ls-files", "--others", "-z", "--full-name", ":/*.gitattributes")
        names = [*(entry.partition("\t")[2] for entry in index), *others]
        chooses = any(name.endswith(".gitattributes") for name in names)
        if chooses or (self.common / "info/attributes").exists() or "diff.submodule" in keys:
            raise DoubtError(f"This repository may set off your git setting {keys[0]}.")
