"""A project: the rules that hold in it, which files are its own or ours, and which are hidden."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ..base.checkouts import checkout_of, main_checkout
from ..base.paths import Paths
from ..base.rules import Rule, literal, wildcard
from ..config.schema import Config
from . import sensitive

READERS = ("read_file", "grep", "glob")
WRITERS = ("write_file", "edit_file", "apply_patch")


def _holds_home(folder: Path) -> bool:
    return Path.home().resolve().is_relative_to(folder.resolve())


def project_root(cwd: Path) -> Path:
    """The enclosing git repository, unless that holds the home folder, or else `cwd` itself."""
    root = checkout_of(cwd) or cwd
    return cwd if _holds_home(root) else root


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def pattern_of(rule: Rule) -> str:
    return os.path.expanduser(rule.pattern).removeprefix("./").rstrip("/") or "/"


def _matches_at_any_depth(pattern: str) -> bool:
    return "/" not in pattern or pattern.startswith("**/")


def _clue(rule: Rule) -> str:
    """Text that every path holds which the rule matches. Dots can come from a relative name."""
    pieces = re.split(r"[/*\\]", pattern_of(rule).casefold())
    return max((piece for piece in pieces if piece.strip(".")), key=len, default="")


def _from_outside(rule: Rule, project: Path, related: bool) -> Iterator[Rule]:
    """Another project's deny rule, as it holds here. Its files are closed from anywhere, and
    its other rules hold in the folders above and below it."""
    pattern = pattern_of(rule)
    tools = [tool for tool in (*READERS, *WRITERS) if rule.covers(tool)]
    if not tools:
        yield from [rule] if related else []
        return
    if pattern.startswith("/"):
        yield rule
        return
    base, name = literal(str(project)), pattern.removeprefix("**/")
    yield Rule(rule.tool, os.path.normpath(f"{base}/{name}"))
    if _matches_at_any_depth(pattern):
        yield Rule(rule.tool, f"{base}/*/{name}")


class Places:
    def __init__(
        self, cwd: Path, paths: Paths, also_readable: Sequence[Path], config: Config
    ) -> None:
        """`also_readable` are folders outside the project: saved output, and skills."""
        self.cwd, self.project = cwd, project_root(cwd)
        self.main_checkout = main_checkout(self.project)
        """A worktree has the rules of the checkout that it was added to."""
        self.is_project = not _holds_home(self.project)
        """False in the home folder and above it, where nothing is open without asking."""
        self.paths, self.private, self.also_readable = paths, paths.private(), also_readable
        self.sandbox = config.sandbox
        self.allow = list(map(Rule.parse, config.permissions.allow))
        self.deny = list(map(Rule.parse, config.permissions.deny))
        for name, table in config.projects.items():
            project = Path(os.path.realpath(os.path.expanduser(name)))
            if project in (self.project, self.main_checkout):
                self.allow += map(Rule.parse, table.allow)
                self.deny += map(Rule.parse, table.deny)
            if project == self.project:
                continue
            related = project.is_relative_to(self.project) or self.project.is_relative_to(project)
            for text in table.deny:
                self.deny += _from_outside(Rule.parse(text), project, related)
        self.hiding = [rule for rule in self.deny if rule.covers("read_file")]
        self._clues: dict[tuple[str, ...], list[tuple[str, Rule]]] = {}
        self._private = tuple(f"{path}/".casefold() for path in self.private)
        self._also_readable = tuple(f"{path}/" for path in also_readable)
        self._bases = {str(cwd), str(self.project)}
        self._inodes = set()
        for path in self.private:
            with suppress(OSError):
                stat = path.stat()
                self._inodes.add((stat.st_dev, stat.st_ino))

    def locate(self, name: str) -> Path:
        """The absolute path, with its symbolic links and `..` still in it."""
        return self.cwd / os.path.expanduser(name)

    def shown(self, path: Path) -> str:
        return str(path.relative_to(self.cwd)) if path.is_relative_to(self.cwd) else str(path)

    def inside(self, path: Path) -> bool:
        """In the project, or in the working folder where that is no project."""
        return within(os.path.realpath(path), str(self.project))

    def readable(self, path: Path) -> bool:
        also = f"{os.path.realpath(path)}/".startswith(self._also_readable)
        return also or (self.is_project and self.inside(path))

    def credentials(self, path: Path) -> bool:
        return any(map(sensitive.holds_credentials, _spellings(path)))

    def runs_by_itself(self, path: Path) -> bool:
        if any(map(sensitive.named_like_self_running, _spellings(path))):
            return True
        real = Path(os.path.realpath(path))
        nearest = next(folder for folder in real.parents or [real] if folder.is_dir())
        # The user's hooks and MCP servers may be scripts in our settings folder.
        return any(map(real.is_relative_to, (self.paths.settings, *sensitive.in_use(nearest))))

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
        return real.casefold().startswith(self._private) and not real.startswith(
            self._also_readable
        )

    def hidden(self, path: Path) -> bool:
        return self.ours(path) or bool(self.hiding and self.denying(path, "read_file"))

    def open_to_repository(self, path: Path) -> bool:
        """Whether a file that we load for a repository, such as its AGENTS.md, may be sent.
        The repository could have linked it to any file of the user's."""
        if not self.is_project and Path(os.path.realpath(path)) != path:
            return False
        return self.inside(path) and not self.hidden(path) and not self.credentials(path)

    def hidden_as_listed(self, real: str) -> bool:
        """`hidden` for a path that is known to be resolved, without touching the disk."""
        return self._is_private(real) or bool(self.hiding and self.denying(real, "read_file"))

    def denying(self, path: Path | str, *tools: str) -> Rule | None:
        """The first rule that closes `path` to any of `tools`. A string is taken as resolved.
        Whole trees are checked, so most rules are passed over by their clue alone."""
        if tools not in self._clues:
            self._clues[tools] = [(_clue(rule), rule) for rule in self.deny if rule.covers(*tools)]
        if not (clues := self._clues[tools]):
            return None
        names = [path] if isinstance(path, str) else _spellings(path)
        text = "/".join(names).casefold()
        for clue, rule in clues:
            if clue in text and any(self._denies(rule, name) for name in names):
                return rule
        return None

    def _denies(self, rule: Rule, path: str) -> bool:
        """A pattern denies what it matches and all below it; without a slash, at any depth."""
        pattern = pattern_of(rule).casefold()
        anywhere = _matches_at_any_depth(pattern)
        pattern = f"{'*' * anywhere}/{pattern.removeprefix('**/')}/*"
        outside = anywhere and not within(path, str(self.project))
        names = [path] if outside else self._names(rule, path)
        return any(wildcard(pattern, f"/{name.casefold()}/") for name in names)

    def allowed_by(self, rule: Rule, path: Path) -> bool:
        real = os.path.realpath(path)
        pattern = pattern_of(rule)
        if not pattern.startswith("/"):
            # Without a project, `*` would stand for the whole home folder.
            if not self.inside(path) or (pattern == "*" and not self.is_project):
                return False
            real = os.path.relpath(real, self.project)
        return wildcard(pattern, real)

    def _names(self, rule: Rule, path: str) -> Iterator[str]:
        if pattern_of(rule).startswith("/"):
            yield path
        elif ".." in rule.pattern:
            yield from (os.path.relpath(path, base) for base in self._bases)
        else:
            yield from (path[len(b.rstrip("/")) + 1 :] for b in self._bases if within(path, b))


def _spellings(path: Path) -> set[str]:
    return {os.path.abspath(path), os.path.realpath(path)}
