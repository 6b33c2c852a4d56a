"""Keeping old copies of rows out of the file, without writing all of it again.

`secure_delete` zeroes a row that is deleted. It does not zero the place that a row leaves when
SQLite evens out neighbouring pages, and such a copy would outlive the row. Adding a row at the end
of a table moves none. Every other change to a large table is made inside `blanked`, and a small
table is written afresh by `rewrite`.
"""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from .database import Database
from .errors import StoreError
from .index import INDEXES, Index

_PAGE = 4096
"""Only the start of a row is on a page that it shares. The rest never moves."""
_LEAST_ON_PAGE = 480
"""Of a row that is longer than this."""
_REACH = 4 * _PAGE
"""Rows move among three neighbouring pages."""
_PAUSE = 0.03
"""Between transactions, so that a writer that is waiting gets its turn."""


@contextmanager
def blanked(db: Database, table: str, column: str, rowids: Collection[int]) -> Iterator[None]:
    """For deleting, adding or changing these rows. One that is kept keeps its `column`.

    Meanwhile `column` is zeroes in every row that could move, so zeroes are all that is copied.
    """
    among = f"SELECT rowid FROM {table} WHERE rowid IN (SELECT value FROM json_each(?))"
    changed, starts = set(rowids), dict[int, bytes]()

    def blank(rowid: int) -> int:
        if rowid not in starts:
            starts[rowid] = db.overwrite(table, column, rowid, bytes(_PAGE))
        return min(len(starts[rowid]), _LEAST_ON_PAGE)

    with db.writing():
        for (rowid,) in db.run(among, str(list(changed))):
            blank(rowid)
        for rowid in changed:
            for step, side in ((1, "> ? ORDER BY rowid"), (-1, "< ? ORDER BY rowid DESC")):
                near, distance = rowid, 0
                while distance < _REACH and near + step not in changed:
                    near = db.value(f"SELECT rowid FROM {table} WHERE rowid {side} LIMIT 1", near)
                    if near is None or near in changed:
                        break
                    distance += blank(near)
        yield
        for (rowid,) in db.run(among, str(list(starts))):
            db.overwrite(table, column, rowid, starts[rowid])


def put(db: Database, table: str, column: str, rowid: int, text: str) -> None:
    """Add or replace a row of a large table that has only a key and a text."""
    with db.writing():
        if not db.run(f"SELECT 1 FROM {table} WHERE rowid >= ? LIMIT 1", rowid):
            db.run(f"INSERT INTO {table} VALUES (?, ?)", rowid, text)
            return
        with blanked(db, table, column, [rowid]):
            db.run(f"DELETE FROM {table} WHERE rowid = ?", rowid)
        with blanked(db, table, column, [rowid]):
            db.run(f"INSERT INTO {table} VALUES (?, ?)", rowid, " " * len(text.encode()))
        db.overwrite(table, column, rowid, text.encode())


def rewrite(db: Database, table: str) -> None:
    """Emptying a table zeroes all its pages, and those of its indexes."""
    with db.writing():
        db.run(f"CREATE TEMP TABLE kept AS SELECT * FROM {table} ORDER BY rowid")
        db.run(f"DELETE FROM {table}")
        db.run(f"INSERT INTO {table} SELECT * FROM kept")
        db.run("DROP TABLE kept")


def unindex(db: Database, index: Index, rowids: list[int]) -> None:
    """Drop the words of rows that this transaction deleted from the newest part that has any.

    The other parts are noted for `finish`, so that the write lock is never held for long.
    """
    if parts := sorted(index.parts_of(rowids)):
        index.rebuild(db, parts.pop())
    for part in parts:
        db.run("REPLACE INTO state VALUES (?, ?)", f"reindex:{index.name}:{part}", part)


def finish(db: Database) -> None:
    """Do what a delete left for later, and empty the write-ahead log."""
    for index in INDEXES:
        sql = "SELECT name, value FROM state WHERE name GLOB ? ORDER BY rowid DESC LIMIT 1"
        while noted := db.run(sql, f"reindex:{index.name}:*"):
            time.sleep(_PAUSE)
            with db.writing():
                index.rebuild(db, int(noted[0][1]))
                db.run("DELETE FROM state WHERE name = ?", noted[0][0])
    if db.value("PRAGMA freelist_count") * 2 > db.value("PRAGMA page_count"):
        db.run("VACUUM")  # It gives the space back, and copies less than has been deleted.
    if db.value("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise StoreError(
            "The session is deleted, but another program is reading the store, so its words stay "
            "in the write-ahead log until that program closes."
        )


def convert(db: Database) -> None:
    """Once for a store begun in format 1, whose indexes are whole and whose rows moved freely.

    The first part has the old words until the last step, so search works all the while.
    """
    with db.writing():  # The migration, which leaves this note, waits for a transaction.
        if not db.run("SELECT 1 FROM state WHERE name = 'unconverted'"):
            return
    for index, table in zip(INDEXES, ("entries", "sessions"), strict=True):
        last = db.value(f"SELECT max(rowid) FROM {table}") or 0
        for part in range(last // index.size, -1, -1):
            index.rebuild(db, part)
            time.sleep(_PAUSE)
    db.run("VACUUM")
    db.run("DELETE FROM state WHERE name = 'unconverted'")
