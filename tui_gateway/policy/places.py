"""A project: the rules that hold in it, which files are its own or ours, and which are hidden."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from ..config.schema import Config
from ..paths import Paths
from .rules import Rule, wildcard

READERS = ("read_file", "grep", "glob")


def project_root(cwd: Path) -> Path:
    """The enclosing git repository, unless that is the home folder, or else `cwd` itself."""
    roots = (folder for folder in (cwd, *cwd.parents) if (folder / ".git").exists())
    root = next(roots, cwd)
    return cwd if root in (Path.home(), Path(root.anchor)) else root


def _within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


class Places:
    def __init__(self, cwd: Path, paths: Paths, lent: Sequence[Path], config: Config) -> None:
        """`lent` are folders outside the project that may be read: saved output, and skills."""
        self.cwd, self.project = cwd, project_root(cwd)
        self.private, self.lent = (private := paths.private()), lent
        self.homes = paths.settings, paths.data
        tables = [
            config.permissions,
            *(
                table
                for name, table in config.projects.items()
                if Path(name).expanduser().resolve() == self.project
            ),
        ]
        self.allow = [Rule.parse(text) for table in tables for text in table.allow]
        self.deny = [Rule.parse(text) for table in tables for text in table.deny]
        self.hiding = [rule for rule in self.deny if rule.covers("read_file")]
        self._private = tuple(f"{path}/".casefold() for path in private)
        self._lent = tuple(f"{path}/" for path in lent)
        self._bases = {str(cwd), str(self.project)}
        self._inodes = set()
        for path in private:
            with suppress(OSError):
                stat = path.stat()
                self._inodes.add((stat.st_dev, stat.st_ino))

    def locate(self, name: str) -> Path:
        """The absolute path, with its symbolic links and `..` still in it."""
        return self.cwd / os.path.expanduser(name)

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self.cwd)) if path.is_relative_to(self.cwd) else str(path)

    def inside(self, path: Path) -> bool:
        return _within(os.path.realpath(path), str(self.project))

    def readable(self, path: Path) -> bool:
        return self.inside(path) or f"{os.path.realpath(path)}/".startswith(self._lent)

    def editable(self, path: Path) -> bool:
        """In the project, and not in `.git`, where a hook or a setting would run code."""
        names = (*Path(os.path.realpath(path)).parts, *path.parts)
        return self.inside(path) and ".git" not in map(str.casefold, names)

    def ours(self, path: Path) -> bool:
        real = os.path.realpath(path)
        if real.startswith("/proc/") and real.endswith(("/environ", "/mem")):
            return True
        with suppress(OSError):  # A hard link is the same file under another name.
            stat = os.stat(real)
            if (stat.st_dev, stat.st_ino) in self._inodes:
                return True
        return self._is_private(real)

    def _is_private(self, real: str) -> bool:
        real += "/"
        return real.casefold().startswith(self._private) and not real.startswith(self._lent)

    def hidden(self, path: Path) -> bool:
        return self.ours(path) or any(self.denied_by(rule, path) for rule in self.hiding)

    def hidden_as_listed(self, real: str) -> bool:
        """`hidden` for a path that is known to be resolved, without touching the disk."""
        return self._is_private(real) or any(self._denies(rule, real) for rule in self.hiding)

    def denied_paths(self) -> Iterator[Path]:
        """What the deny rules match today: in the project, and below each absolute pattern."""
        roots = {self.project} if self.hiding else set()
        for rule in self.hiding:
            fixed, star, _ = os.path.expanduser(rule.pattern).partition("*")
            if fixed.startswith("/"):
                roots.add(Path(os.path.dirname(fixed) if star else fixed))
        for root in roots:
            if root != self.project and self.hidden_as_listed(str(root)):
                yield root
                continue
            for folder, folders, files in os.walk(root):
                hidden = {n for n in (*folders, *files) if self.hidden_as_listed(f"{folder}/{n}")}
                # A folder whose every entry is hidden is masked whole, whatever its size.
                if self.hidden_as_listed(f"{folder}/\1") and Path(folder) != self.project:
                    yield Path(folder)
                    folders.clear()
                    continue
                yield from (Path(folder, name) for name in hidden)
                folders[:] = [name for name in folders if name not in hidden and name != ".git"]

    def hides_below(self, folders: Sequence[Path]) -> bool:
        """Whether any of `folders` may hold something hidden, at any depth."""
        if self.hiding and not all(map(self.inside, folders)):
            return True
        real = [folder.resolve() for folder in folders]
        hidden = chain(filter(os.path.exists, self.private), self.denied_paths())
        return any(path.is_relative_to(folder) for path in hidden for folder in real)

    def denied_by(self, rule: Rule, path: Path) -> bool:
        return any(self._denies(rule, p) for p in {os.path.abspath(path), os.path.realpath(path)})

    def _denies(self, rule: Rule, path: str) -> bool:
        """A pattern denies what it matches and all below it; without a slash, at any depth."""
        pattern = _pattern(rule).casefold()
        anywhere = "/" not in pattern or pattern.startswith("**/")
        pattern = pattern.removeprefix("**/")
        patterns = (pattern, f"{pattern}/*", *((f"*/{pattern}", f"*/{pattern}/*") * anywhere))
        names = (
            [path] if anywhere and not _within(path, str(self.project)) else self._names(rule, path)
        )
        return any(wildcard(p, name.casefold()) for name in names for p in patterns)

    def allowed_by(self, rule: Rule, path: Path) -> bool:
        real = os.path.realpath(path)
        pattern = _pattern(rule)
        if not pattern.startswith("/"):
            real = os.path.relpath(real, self.project) if self.inside(path) else ""
        return bool(real) and wildcard(pattern, real)

    def _names(self, rule: Rule, path: str) -> Iterator[str]:
        if _pattern(rule).startswith("/"):
            yield path
        elif ".." in rule.pattern:
            yield from (os.path.relpath(path, base) for base in self._bases)
        else:
            yield from (path[len(b.rstrip("/")) + 1 :] for b in self._bases if _within(path, b))


def _pattern(rule: Rule) -> str:
    return os.path.expanduser(rule.pattern).removeprefix("./").rstrip("/") or "/"
