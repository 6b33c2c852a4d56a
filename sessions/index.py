"""The search indexes. Each is in parts, a table for each range of row ids.

FTS5 drops a deleted text's words only by writing its whole table again, so the size of a part
bounds the cost of a delete.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from msgspec import Struct

from .database import Database
from .rows import decode_message
from .words import indexed

Texts = Iterable[tuple[int, str]]


class Index(Struct):
    name: str
    """That of its first part. The others have their number after it."""
    size: int
    options: str
    texts: Callable[[Database, int, int], Texts]
    """Reads what is to be indexed, from one row id up to another."""

    def table(self, part: int) -> str:
        return f"{self.name}{part or ''}"

    def parts(self, db: Database) -> list[int]:
        """Newest first."""
        sql = "SELECT name FROM sqlite_master WHERE rootpage = 0 AND name GLOB ?"
        names = db.run(sql, f"{self.name}*")
        numbers = (name.removeprefix(self.name) or "0" for (name,) in names)
        return sorted(map(int, filter(str.isdecimal, numbers)), reverse=True)

    def parts_of(self, rowids: Sequence[int]) -> set[int]:
        return {rowid // self.size for rowid in rowids}

    def add(self, db: Database, texts: Texts) -> None:
        for part, rows in groupby(texts, lambda row: row[0] // self.size):
            db.run_many(
                f"INSERT INTO {self._made(db, part)} (rowid, text) VALUES (?, ?)",
                ((rowid, indexed(text)) for rowid, text in rows),
            )

    def replace(self, db: Database, rowid: int, text: str) -> None:
        """For an index that keeps its texts. In format 1 the first part may have any row."""
        for part in {0, rowid // self.size}:
            db.run(f"DELETE FROM {self._made(db, part)} WHERE rowid = ?", rowid)
        self.add(db, [(rowid, text)])

    def rebuild(self, db: Database, part: int) -> None:
        """Afterwards the part's pages hold nothing of a text that is no longer stored."""
        with db.writing():
            db.run(f"DROP TABLE IF EXISTS {self.table(part)}")
            self._made(db, part)  # Even if it is empty, since a search may be about to read it.
            self.add(db, self.texts(db, part * self.size, (part + 1) * self.size))

    def _made(self, db: Database, part: int) -> str:
        db.run(
            f"CREATE VIRTUAL TABLE IF NOT EXISTS {self.table(part)} "
            f"USING fts5 (text, {self.options}tokenize='unicode61 remove_diacritics 2')"
        )
        return self.table(part)


def _messages(db: Database, start: int, end: int) -> Texts:
    sql = "SELECT id, CAST(message AS BLOB), role FROM entries WHERE id >= ? AND id < ?"
    return ((n, decode_message(data, role).content) for n, data, role in db.each(sql, start, end))


def _titles(db: Database, start: int, end: int) -> Texts:
    return db.each("SELECT key, title FROM sessions WHERE key >= ? AND key < ?", start, end)


MESSAGES = Index("words", 4096, "content='', columnsize=0, ", _messages)
TITLES = Index("title_words", 256, "", _titles)
INDEXES = (MESSAGES, TITLES)
