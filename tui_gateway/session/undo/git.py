"""Git as a quick way to list the files that have changed, with a git folder of our own.

It reads no config but ours, so no filter, hook or monitor of the project's or the user's runs.
"""

import os
import subprocess
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from sessions.errors import HermesError
from sessions.text import one_line

from ...base.checkouts import pointed_to

_SECONDS = 120
_UNKNOWN = ("ls-files", "-z", "--others", "--exclude-standard")
_ALWAYS_IGNORED = b"""
node_modules/
.venv/
__pycache__/
.mypy_cache/
.pytest_cache/
.ruff_cache/
.tox/
.hg/
.svn/
.jj/
"""


class SnapshotError(HermesError):
    pass


class Index:
    """It knows each file's size and times, and holds no content. Names are from the root."""

    def __init__(self, folder: Path, root: Path) -> None:
        self._folder, self._root = folder, root

    def _git(self, *args: str, names: Iterable[str] = (), **env: str) -> list[str]:
        env = {
            **{name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ},
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_DIR": str(self._folder),
            "GIT_WORK_TREE": str(self._root),
            **env,
        }
        try:
            done = subprocess.run(
                ["git", *args],
                input=b"".join(os.fsencode(name) + b"\0" for name in names),
                cwd=env["GIT_WORK_TREE"],
                env=env,
                capture_output=True,
                timeout=_SECONDS,
                start_new_session=True,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SnapshotError(f"git could not be run: {error}") from None
        if done.returncode and (done.stderr or args[0] != "check-ignore"):
            raise SnapshotError(f"git failed: {one_line(done.stderr.decode(errors='replace'))}")
        return os.fsdecode(done.stdout).split("\0")[:-1]

    def create(self) -> None:
        self._git("init", "--quiet", "--template=", "--object-format=sha1")
        (info := self._folder / "info").mkdir(exist_ok=True)
        (info / "attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
        excluded = self._root / ".git/info/exclude"
        theirs = excluded.read_bytes() if excluded.is_file() else b""
        (info / "exclude").write_bytes(_ALWAYS_IGNORED + theirs)

    def tracked_but_ignored(self) -> list[str]:
        """What the project's own repository tracks in spite of an ignore rule."""
        theirs = self._root / ".git"
        with suppress(SnapshotError, OSError, ValueError):
            if theirs.is_file():  # A worktree or a submodule.
                theirs = pointed_to(theirs)
            if (index := theirs / "index").is_file():
                listed = self._git(
                    "ls-files", "-zci", "--exclude-standard", GIT_INDEX_FILE=str(index)
                )
                return [name for name in listed if not {"", "..", ".git"} & {*name.split("/")}]
        return []

    def differing(self) -> set[str]:
        """The files that it does not know, or that have been touched or removed since."""
        with ThreadPoolExecutor(1) as thread:
            touched = thread.submit(self._git, "diff-files", "-z", "--name-only")
            unknown = self._git(*_UNKNOWN)
        nested = [found for name in unknown if name.endswith("/") for found in self._inside(name)]
        names = {*touched.result(), *(name for name in unknown if not name.endswith("/"))}
        return names | (set(nested) - self.ignored(nested, self._root)) if nested else names

    def _inside(self, repository: str) -> Iterator[str]:
        """Git stops at another repository, unless it knows a file there."""
        tree, no_index = str(self._root / repository), str(self._folder / "none")
        for name in self._git(*_UNKNOWN, GIT_WORK_TREE=tree, GIT_INDEX_FILE=no_index):
            name = repository + name
            yield from self._inside(name) if name.endswith("/") else [name]

    def update(self, drop: list[str], add: list[str]) -> None:
        self._git("update-index", "--force-remove", "-z", "--stdin", names=drop)
        options = ("--add", "--remove", "--replace", "--info-only", "-z", "--stdin")
        self._git("update-index", *options, names=add)

    def always_list(self, names: Iterable[str]) -> None:
        """Have these count as differing, even if they are ignored: their entries fit no file."""
        entries = (f"100644 {'1' * 40}\t{name}" for name in names)
        self._git("update-index", "-z", "--index-info", names=entries)

    def ignored(self, names: Iterable[str], rules: Path) -> set[str]:
        """Those that the `.gitignore` files in the folder `rules` ignore."""
        names = [f"./{name}" for name in names]  # Or a colon in front would have a meaning.
        options = ("--no-index", "-z", "--stdin")
        found = self._git("check-ignore", *options, names=names, GIT_WORK_TREE=str(rules))
        return {name.removeprefix("./") for name in found}
