"""Deleting a session so that its words are gone from the disk, while its forks stay whole."""

import sqlite3
from contextlib import closing
from pathlib import Path

from . import baselines, traces
from .activity import outcome_name, state_name
from .erase_files import erase_files
from .index import MESSAGES, TITLES
from .store import Session, Store, draft_name


def erase(store: Store, session: Session) -> None:
    with store.lock(session):
        traces.convert(store.db)
        for copy in sorted(store.db.backups.glob("*.db")):
            _erase_from_backup(store, copy.name, session)
        for copy in damaged_copies(store, session):
            copy.unlink()
        lineage = store.lineage(session.id)
        _erase_rows(store, session)
        erase_files(store, lineage)
        for copy in baselines.folders(store.folder).glob("*"):
            if baselines.user_mark(copy, store.files(session)).exists():
                baselines.discard(copy)
        traces.finish(store.db)


def damaged_copies(store: Store, session: Session) -> list[Path]:
    """The files that a repair kept, and that may hold the session. They cannot be edited."""
    copies: list[Path] = []
    for copy in sorted(store.folder.glob(f"{store.db.path.name}.damaged-*[0-9]")):
        last_key = store.recall(f"last-key-in:{copy.name}")
        if not last_key.isdecimal() or session.key <= int(last_key):
            copies += store.folder.glob(f"{copy.name}*")
    return copies


def _erase_from_backup(store: Store, name: str, session: Session) -> None:
    """A backup in an older format cannot be edited safely, so one that holds the session goes."""
    path = store.db.backups / name
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as backup:
            sql = "SELECT count(*) FROM sessions WHERE id IN (?, ?)"
            holds_it = backup.execute(sql, (session.id, session.parent_id)).fetchone()[0]
    except sqlite3.Error:
        holds_it = True
    if holds_it:
        for file in store.db.backups.glob(f"{name}*"):
            file.unlink()


def _erase_rows(store: Store, session: Session) -> None:
    db, key = store.db, session.key
    with db.writing(durable=True):
        parents = dict(db.run("SELECT id, parent FROM entries WHERE session = ?", key))
        heirs = _heirs(store, session, parents)
        with traces.blanked(db, "entries", "message", parents):
            db.run_many("UPDATE entries SET session = ?2 WHERE id = ?1", heirs.items())
            db.run(  # Emptied in place, since deleting them would move their neighbours.
                "UPDATE checkpoints SET entry = 0, path = '', before = NULL, before_digest = '', "
                "after_digest = '' WHERE entry IN (SELECT id FROM entries WHERE session = ?)",
                key,
            )
            db.run("DELETE FROM entries WHERE session = ?", key)
        with traces.blanked(db, "pins", "pin", [key]):
            db.run("DELETE FROM pins WHERE session = ?", key)
        for table in ("partials", "aliases"):
            db.run(f"DELETE FROM {table} WHERE session = ?", key)
        db.run("DELETE FROM sessions WHERE key = ?", key)
        _erase_drafts(store, session)
        for name in (state_name(session), outcome_name(session)):
            store.remember(name, "")
        _note_parents(store, session)
        traces.unindex(db, MESSAGES, [number for number in parents if number not in heirs])
        traces.unindex(db, TITLES, [key])
        for table in ("sessions", "partials", "aliases", "state"):
            traces.rewrite(db, table)


def _heirs(store: Store, session: Session, parents: dict[int, int | None]) -> dict[int, int]:
    """For each of the session's entries that forks stand on, the key of the oldest of them."""
    heirs: dict[int, int] = {}
    passed: set[int] = set()
    oldest = min(parents, default=None)
    forks = "SELECT key, base FROM sessions WHERE base >= ? AND key != ? ORDER BY key"
    # The way from a fork to the session leads through the entries of other forks only.
    onward = (
        "SELECT parent FROM entries JOIN sessions ON key = session WHERE entries.id = ? AND base"
    )
    for key, number in store.db.run(forks, oldest, session.key):
        while number and number >= oldest and number not in passed:
            passed.add(number)
            if number in parents:
                heirs[number], number = key, parents[number]
            else:
                number = store.db.value(onward, number)
    return heirs


def _note_parents(store: Store, session: Session) -> None:
    """Keep the parent of each deleted session that another descends from, and of no other."""
    store.remember(f"parent-of:{session.id}", session.parent_id)
    store.db.run(
        "WITH RECURSIVE needed(name) AS ("
        " SELECT 'parent-of:' || parent_id FROM sessions WHERE parent_id != '' UNION"
        " SELECT 'parent-of:' || value FROM needed JOIN state USING (name)) "
        "DELETE FROM state WHERE name GLOB 'parent-of:*' AND name NOT IN needed"
    )


def _erase_drafts(store: Store, session: Session) -> None:
    """Every row under the session's draft name, but not those of a session with a longer id."""
    longer = tuple(map(draft_name, store.select("instr(id, ?) = 1", session.id)))
    sql = "SELECT name FROM state WHERE instr(name, ?) = 1"
    for (name,) in store.db.run(sql, draft_name(session)):
        if not name.startswith(longer):
            store.db.run("DELETE FROM state WHERE name = ?", name)
