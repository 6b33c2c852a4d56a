"""Finding what a command changed, by looking at the project before and after it.

A snapshot is the project's baseline, on disk, and the few files that differ from it, in memory.
"""

import os
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path, PurePath
from typing import NamedTuple

from sessions.checkpoints import Edit, Version

from ...config.secrets import Secrets
from ...policy import sensitive
from ...policy.places import Places
from . import disk
from .baseline import Baseline
from .git import SnapshotError

_FILE_BYTES = 8 * 2**20
_STEP_BYTES = 128 * 2**20
_PROJECT_BYTES = 2**30
_PROJECT_FILES = 250_000
_FEW_FILES, _FEW_BYTES = 200, 16 * 2**20
_SETTLED_SECONDS = 2
"""Git may compare times in whole seconds, so it could miss a change to a younger file."""
_CLOCK_TICK = 0.01
_TOO_MUCH = "too much changed at once"


class _File(NamedTuple):
    stamp: tuple[int, ...] = ()
    """It changes whenever the file does. A move changes only the last of its four parts."""
    version: Version = Version()
    why_not: str = ""
    """Why it was not read."""


class Snapshots:
    """It keeps the baseline open until `close`. Every method is slow."""

    def __init__(self, places: Places, secrets: Secrets, session_files: Path) -> None:
        self._places, self._secrets, self._root = places, secrets, str(places.project)
        self._ours = tuple(f"{path}/" for path in places.private)
        self._baseline = Baseline(places.paths.data, places.project, session_files)
        self._files: dict[str, _File] = {}
        self._started = 0.0

    def close(self, *, failed: bool = False) -> None:
        if failed:
            self._baseline.discard()
        self._baseline.close()

    def start(self, stop: threading.Event) -> None:
        """Look at the project. Copying it can take seconds, so `stop` makes that raise."""

        def copy(name: str) -> Version | None:
            if stop.is_set():
                raise InterruptedError
            return self._copy(name)

        baseline, self._started = self._baseline, time.time() - _CLOCK_TICK
        fresh = baseline.start_if_missing()
        names = self._differing()
        if fresh:
            names.update(baseline.index.tracked_but_ignored())
        if len(names) > _PROJECT_FILES:
            raise SnapshotError(f"the project has more than {_PROJECT_FILES:,} files")
        present = self._present(names)
        sizes = self._settled(present)
        if sum(sizes.values()) > _PROJECT_BYTES:
            raise SnapshotError("the project's files exceed 1 GiB")
        if fresh or (
            (len(sizes) > _FEW_FILES or sum(sizes.values()) > _FEW_BYTES) and baseline.claim()
        ):
            there = {n for n in present if sizes.get(n) or os.path.lexists(self._path(n))}
            add = sorted(there & sizes.keys())
            baseline.update(
                [] if fresh else sorted(names), add, map(copy, add), there - sizes.keys()
            )
            names = self._differing()
        self._files = self._read_all(names)

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    def _differing(self) -> set[str]:
        names = self._baseline.index.differing()
        return {name for name in names if not f"{self._path(name)}/".startswith(self._ours)}

    def _why_not(self, path: str, size: int) -> str:
        if sensitive.named_like_credentials(path):
            return "credentials"
        if self._places.hidden_as_listed(path):
            return "closed by a deny rule"
        return "over 8 MiB" if size > _FILE_BYTES else ""

    def _settled(self, names: set[str]) -> dict[str, int]:
        """The sizes of those whose state the baseline may take, a removed file's being 0."""
        sizes, young = {}, time.time() - _SETTLED_SECONDS
        for name in names:
            with suppress(OSError):
                if not (found := disk.status(path := self._path(name))):
                    sizes[name] = 0
                elif (
                    found.st_ctime < young
                    and not self._why_not(path, found.st_size)
                    and os.access(path, os.R_OK)
                ):
                    sizes[name] = found.st_size
        return sizes

    def _copy(self, name: str) -> Version | None:
        file = self._read(name, _FILE_BYTES)
        data = file.version.data or b""
        return None if file.why_not or self._secrets.seal(data) != data else file.version

    def _read(self, name: str, room: int) -> _File:
        path, stamp = self._path(name), tuple[int, ...]()
        try:
            if not (found := disk.status(path)):
                return _File()
            stamp = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
            if why := self._why_not(path, found.st_size) or _TOO_MUCH * (found.st_size > room):
                return _File(stamp, why_not=why)
            version = disk.read_found(path, found)
            if b"PRIVATE KEY" in (version.data or b"") and sensitive.holds_credentials(path):
                return _File(stamp, why_not="credentials")
            return _File(stamp, version)
        except OSError as error:
            return _File(stamp, why_not=str(error.strerror))

    def _present(self, names: set[str]) -> set[str]:
        """Without those whose folder has become a link."""
        folders = {name.rpartition("/")[0] for name in names} - {""}
        linked = {folder for folder in folders if disk.linked(self._path(folder))}
        return {name for name in names if name.rpartition("/")[0] not in linked}

    def _read_all(self, names: set[str]) -> dict[str, _File]:
        present, files, room = self._present(names), {}, _STEP_BYTES
        for name in sorted(names):
            files[name] = file = self._read(name, room) if name in present else _File()
            room -= len(file.version.data or b"")
        return files

    def _before(self, name: str) -> _File:
        if name in self._files:
            return self._files[name]
        version = self._baseline.get(name)
        return _File((0,), version, self._why_not(self._path(name), 0) if version.digest else "")

    def changes(self) -> tuple[list[Edit], list[str]]:
        """The edits since `start` or the last call, and the files that changed but were not read."""
        now = self._read_all(self._differing() | self._files.keys())
        was_ignored = self._ignored_before(now)
        unread = {file.stamp[:3]: file.why_not for file in self._files.values() if file.stamp}
        edits, left_out = [], []
        for name, after in now.items():
            before, path = self._before(name), self._path(name)
            if name in was_ignored:
                continue
            if why := unread.get(after.stamp[:3]):  # It was moved here, so it is the only copy.
                now[name] = after = _File(after.stamp, why_not=why)
            if why := before.why_not or after.why_not:
                if before.stamp != after.stamp:
                    left_out.append(f"{self._places.shown(Path(path))} ({why})")
            elif not before.version.same(after.version):
                edits.append(Edit(os.fsencode(path), before.version, after.version))
        moved = self._moved_in(edits)
        left_out += (f"{self._places.shown(Path(path))} (moved here, so kept)" for path in moved)
        self._files = now
        return [edit for edit in edits if os.fsdecode(edit.path) not in moved], left_out

    def _moved_in(self, edits: list[Edit]) -> set[str]:
        """New paths of old files that came from outside the snapshot: each is the only copy."""
        known = {edit.before.digest for edit in edits}
        new = (e for e in edits if not e.before.digest and e.after.digest not in known)
        paths = [os.fsdecode(edit.path) for edit in new]
        old = [p for p in paths if (found := disk.status(p)) and found.st_mtime < self._started]
        return (
            {path for path, at in disk.births(old).items() if at < self._started} if old else set()
        )

    def _ignored_before(self, now: dict[str, _File]) -> set[str]:
        """Files that seem new only because an ignore rule has gone."""
        rules = [name for name in now if os.path.basename(name) == ".gitignore"]
        if all(self._before(name).version.matches(now[name].version) for name in rules):
            return set()
        new = [n for n in now if n not in self._files and not self._baseline.get(n).digest]
        with tempfile.TemporaryDirectory() as scratch:
            for folder in {folder for name in new for folder in PurePath(name).parents}:
                if data := self._before(str(folder / ".gitignore")).version.data:
                    Path(scratch, folder).mkdir(parents=True, exist_ok=True)
                    Path(scratch, folder, ".gitignore").write_bytes(data)
            return self._baseline.index.ignored(new, Path(scratch))
