"""Deleting what sessions keep beside the database, once no fork needs it."""

import shutil
from pathlib import Path

from .checkpoints import entry_of
from .store import Session, Store


def erase_files(store: Store, lineage: list[str]) -> None:
    """Of the deleted sessions in `lineage`, leave only a fork's steps and the output it names."""
    children: dict[str, list[tuple[str, int | None]]] = {}
    for parent, child, key in store.db.run(
        "SELECT parent_id, id, key FROM sessions WHERE parent_id != '' UNION ALL SELECT value,"
        " substr(name, length('parent-of:') + 1), NULL FROM state WHERE name GLOB 'parent-of:*'"
    ):
        children.setdefault(parent, []).append((child, key))
    for session_id in lineage:
        if store.db.run("SELECT 1 FROM sessions WHERE id = ?", session_id):
            continue
        if (folder := store.files(Session(id=session_id))).exists():
            _keep_only(folder, _needed(store, folder, _descendants(children, session_id)))


def _descendants(children: dict[str, list[tuple[str, int | None]]], session_id: str) -> list[int]:
    """The keys of those that are not deleted."""
    keys, waiting, seen = [], [session_id], {session_id}
    while waiting:
        for child, key in children.get(waiting.pop(), ()):
            if child not in seen:
                seen.add(child)
                waiting.append(child)
                if key:
                    keys.append(key)
    return keys


def _needed(store: Store, folder: Path, heirs: list[int]) -> list[Path]:
    if not heirs:
        return []
    kept = "SELECT 1 FROM entries WHERE id = ?"
    needed = [f for f in folder.glob("changes/*") if store.db.value(kept, entry_of(f.name))]
    if outputs := list(folder.glob("output/*")):
        sql = "SELECT message FROM entries WHERE session = ? AND instr(message, ?)"
        texts = [text for key in heirs for (text,) in store.db.run(sql, key, folder.name)]
        needed += (file for file in outputs if any(file.name in text for text in texts))
    return needed


def _keep_only(folder: Path, needed: list[Path]) -> None:
    found = {*folder.glob("*"), *folder.glob("*/*")} if needed else {folder}
    for path in found - {*needed, *(file.parent for file in needed)}:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
