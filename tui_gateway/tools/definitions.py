"""Finding and reading the Markdown files that define skills, agents and commands."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal

from msgspec import Struct

from sessions.jsontext import Json
from sessions.text import one_line, well_formed

from ..policy.places import Places

Report = Callable[[str], object]
Kind = Literal["skills", "agents", "commands"]
OFF_LIMITS = "it is off limits, or links to something that is"
_SHARED = (".claude", ".agents")
_MAX_CHARS = 1_000_000
_MAX_DEPTH = 3
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n((?:.*?\n)??)---[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"(?m)^([\w-]+):(.*(?:\n(?![\w-]+:).*)*)")


class Definition(Struct, frozen=True):
    kind: Kind
    name: str
    body: str
    fields: Json
    """Its front matter, with the keys in lower case."""
    file: Path
    own: bool
    """It is the user's. Any other comes with a repository, and is not trusted."""

    @property
    def description(self) -> str:
        return one_line(self.text("description") or self.body, 400)

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        if isinstance(value, list):  # `[message]` was not meant as YAML.
            value = f"[{', '.join(map(str, value))}]"
        return well_formed(value.strip()) if isinstance(value, str) else ""


def read_text(file: Path, limit: int) -> str:
    """Up to `limit` characters, as any editor saves them. Raises OSError."""
    if not file.is_file():
        raise OSError(0, "it is not a file")
    with file.open("rb") as raw:
        wide = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    with file.open(encoding="utf-16" if wide else "utf-8-sig", errors="replace") as stream:
        text = stream.read(limit)
    if "\0" in text:
        raise OSError(0, "it is not text")
    return text


def skipped(path: Path, why: str | None) -> str:
    return well_formed(f"{path} was skipped: {why}.")


def _yaml(text: str) -> Json:
    import yaml

    with suppress(yaml.YAMLError, RecursionError, ValueError):
        # An alias can stand for a list of lists that is too large to spell out.
        tokens = yaml.scan(text) if "*" in text else ()
        if not any(isinstance(token, yaml.AliasToken) for token in tokens):
            fields = yaml.load(text, yaml.BaseLoader)
            return fields if isinstance(fields, dict) else {}
    return {}


@lru_cache(maxsize=4096)  # Every prompt reads the files again, and YAML is slow to parse.
def _fields(front: str) -> Json:
    """Descriptions often hold an unquoted colon, which must not cost the other fields."""
    if not (fields := _yaml(front)):
        for field in _FIELD.finditer(front):
            fields |= _yaml(field[0]) or {field[1]: field[2].strip()}
    return {key.lower(): value for key, value in fields.items()}


def _load(kind: Kind, name: str, file: Path, own: bool) -> Definition:
    text = read_text(file, _MAX_CHARS + 1)
    if len(text) > _MAX_CHARS:
        raise OSError(0, f"it has more than {_MAX_CHARS:,} characters")
    front = _FRONT_MATTER.match(text)
    fields, body = (_fields(front[1]), text[front.end() :]) if front else ({}, text)
    if kind != "skills" and not body.strip():
        raise OSError(0, "it has no prompt")
    if kind != "commands" and isinstance(given := fields.get("name"), str):
        name = given.strip() or name
    return Definition(kind, one_line(well_formed(name), 64), body.strip(), fields, file, own)


def _entries(folder: Path, may_open: Callable[[Path], bool], report: Report) -> list[Path]:
    try:
        if not os.path.isdir(folder):
            return []
        if not may_open(folder):
            raise OSError(0, OFF_LIMITS)
        return [folder / name for name in sorted(os.listdir(folder)) if not name.startswith(".")]
    except OSError as error:
        report(skipped(folder, error.strerror))
        return []


def _files(
    kind: Kind, folder: Path, may_open: Callable[[Path], bool], report: Report, depth: int = 1
) -> Iterator[tuple[str, Path]]:
    """Each file, with the name that its place gives it."""
    for entry in _entries(folder, may_open, report):
        if kind == "skills":
            yield entry.name, entry / "SKILL.md"
        elif entry.suffix.lower() == ".md":
            yield entry.stem, entry
        elif depth < _MAX_DEPTH:
            for name, file in _files(kind, entry, may_open, report, depth + 1):
                yield f"{entry.name}:{name}", file


def own_folders(kind: Kind, settings: Path) -> list[Path]:
    return [*(Path.home() / name / kind for name in _SHARED), settings / kind]


def discover(kind: Kind, places: Places, report: Report = str) -> dict[str, Definition]:
    """The user's and then the project's. Of two with one name, the later wins."""
    own = own_folders(kind, places.paths.settings)
    theirs = [folder / name / kind for folder in down_to(places.cwd, places) for name in _SHARED]
    found = {}
    for folder in dict.fromkeys([*own, *theirs]):
        may_open = (lambda _: True) if folder in own else places.open_to_repository
        for name, file in _files(kind, folder, may_open, report):
            try:
                file.lstat()
                if not may_open(file):
                    raise OSError(0, OFF_LIMITS)
                definition = _load(kind, name, file, folder in own)
                found[definition.name] = definition
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                report(skipped(file, error.strerror))
    return found


def down_to(folder: Path, places: Places) -> list[Path]:
    """The project's root, and each folder from there to `folder`."""
    return [f for f in reversed((folder, *folder.parents)) if f.is_relative_to(places.project)]
