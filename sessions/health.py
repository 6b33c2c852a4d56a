"""Finding what is wrong with a store. Nothing here changes it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing

from .database import Database
from .errors import DamagedError, UnwritableError
from .index import INDEXES
from .rows import decode_message
from .store import Store
from .text import counted

_SCHEMA = "SELECT name, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'"
_RECORD_TABLES = ("sessions", "entries", "partials", "pins", "aliases")
_TEXT_COLUMNS = {
    "sessions": "id || title || cwd || route || usage || parent_id",
    "pins": "pin",
    "aliases": "id",
    "state": "name || value",
    "checkpoints": "path || before_digest || after_digest",
}


def require_reachable(db: Database, tables: Sequence[str] = _RECORD_TABLES) -> None:
    """Raises DamagedError unless every row can be reached, and every entry has its session.

    No `tables` means the whole file.
    """
    for scope in tables or ["1"]:
        if (verdict := db.value(f"PRAGMA integrity_check({scope})")) != "ok":
            raise db.damaged(verdict.splitlines()[-1])
    sql = "SELECT id FROM entries WHERE session NOT IN (SELECT key FROM sessions) LIMIT 1"
    if number := db.value(sql):
        raise db.damaged(f"entry {number} has lost its place")


def _require_links(store: Store) -> None:
    db = store.db
    sessions = store.select()
    lengths: dict[int | None, int] = {None: 0}
    for number, parent, counts in db.each("SELECT id, parent, role IS NOT 'summary' FROM entries"):
        if parent not in lengths:
            raise db.damaged(f"entry {number} has lost its place")
        lengths[number] = lengths[parent] + counts
    for session in sessions:
        if lengths.get(session.head) != session.message_count or session.base not in lengths:
            raise db.damaged(f"messages of session {session.id} are missing")


def damage(store: Store) -> list[str]:
    """A line for each fault. This reads the whole store."""
    try:
        _require_schema(store.db)
        require_reachable(store.db, ())
        _require_links(store)
        return [*_messages(store), *_tables(store.db), *_search_indexes(store.db)]
    except DamagedError as error:
        return [error.fault]


def _messages(store: Store) -> Iterator[str]:
    counts: dict[int, int] = {}
    for key, role, data in store.db.each(
        "SELECT session, role, CAST(message AS BLOB) FROM entries UNION ALL "
        "SELECT session, 'assistant', CAST(message AS BLOB) FROM partials"
    ):
        if (message := decode_message(data)).damaged or message.role != role:
            counts[key] = counts.get(key, 0) + 1
    for key, count in counts.items():
        name = store.db.value("SELECT id FROM sessions WHERE key = ?", key)
        yield f"session {name} has {counted(count, 'damaged message')}"


def _require_schema(db: Database) -> None:
    def tables(db: Database) -> set[tuple[str, str]]:
        # SQLite words the tables behind a search index differently from version to version.
        rows = db.run(_SCHEMA)
        return {(name, "".join(str(sql).split())) for name, sql in rows if "words_" not in name}

    with closing(Database(db.path, empty_in_memory=True)) as new:
        if not tables(new) <= tables(db):
            raise db.damaged("the tables are not those of its format")


def _tables(db: Database) -> Iterator[str]:
    for table, columns in _TEXT_COLUMNS.items():
        try:
            for (data,) in db.each(f"SELECT CAST({columns} AS BLOB) FROM {table}"):
                data.decode()
        except UnicodeDecodeError:
            yield f"the table {table} holds garbled text"


def _search_indexes(db: Database) -> Iterator[str]:
    """SQLite counts their check as a write, so it is left out on a read-only disk."""
    if not db.in_memory and os.access(db.path, os.W_OK):
        for index in [each.table(part) for each in INDEXES for part in each.parts(db)]:
            try:
                db.run(f"INSERT INTO {index} ({index}) VALUES ('integrity-check')")
            except DamagedError:
                yield f"the search index {index} cannot be read"
            except UnwritableError as error:
                if "readonly" not in str(error) or not os.access(db.path.parent, os.W_OK):
                    raise
                yield "SQLite will not write to it, though its permissions allow that"
                return
