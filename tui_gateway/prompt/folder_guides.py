"""The guides of a project's other folders. Each is a note, once the model works there."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from sessions.jsontext import as_object
from sessions.messages import Message, call_for
from sessions.text import well_formed

from ..policy.places import Places
from ..policy.reach import reach
from ..tools.definitions import Report, down_to
from . import guides
from .pin import fingerprint

_NOT_THE_PROJECTS = {"node_modules", "site-packages", ".git", ".claude"}


def _paths(messages: Sequence[Message], start: int, places: Places) -> Iterator[Path]:
    for at in range(start, len(messages)):
        message = messages[at]
        yield from (Path(name) for name in message.seen or () if "\0" not in name)
        if message.role != "tool" or message.status == "blocked":
            continue
        arguments = as_object(call_for(messages, at).arguments) or {}
        named = next((arguments[key] for key in ("path", "cwd") if arguments.get(key)), ".")
        if isinstance(named, str) and "\0" not in named:
            yield (path := places.locate(named))
            command = arguments.get("command")
            if message.kind == "execute" and isinstance(command, str) and "\0" not in command:
                reached = reach(command, path)
                yield from (*reached.folders, *reached.named, *reached.written)


def note(messages: Sequence[Message], start: int, places: Places, report: Report) -> str:
    """The guides that `messages` lack, for where those from `start` on have worked. It reads the
    disk, so run it in a thread."""
    if not places.is_project:
        return ""
    real = map(os.path.realpath, dict.fromkeys(_paths(messages, start, places)))
    nearest = dict.fromkeys(path if os.path.isdir(path) else os.path.dirname(path) for path in real)
    notes: list[str] = []
    for folder in dict.fromkeys(
        folder for path in nearest for folder in down_to(Path(path), places)
    ):
        foreign = _NOT_THE_PROJECTS.intersection(folder.relative_to(places.project).parts)
        if foreign or places.cwd.is_relative_to(folder) or not guides.files_in(folder):
            continue
        mark = f"[End of guide {fingerprint(os.fsencode(folder))}]"  # Redaction leaves it whole.
        if any(mark in (m.content if m.role == "system" else m.notes) for m in messages):
            continue
        if sum(map(len, notes)) > guides.MAX_GUIDE_CHARS:  # The others wait for the next call.
            break
        (reader := guides.Reader(places, report)).add_folder(folder)
        parts = [
            f"Instructions from {os.path.relpath(path, places.cwd)}:\n{text.strip()}"
            for path, text in reader.found
        ]
        heading = f"Carry on, and follow this for work in {os.path.relpath(folder, places.cwd)}/."
        notes += [heading, *parts, mark] if parts else []
    return well_formed("\n\n".join(notes))
