"""The SQLite file: opening, migrating, transactions, and its failures in the user's words.

A file that is damaged, foreign or newer than this program is never written to.
"""

import re
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from .errors import DamagedError, StoreError, UnwritableError
from .files import folder_lock, private_folder

BUSY_SECONDS = 60
_FAILURES = (OSError, sqlite3.Error, UnicodeDecodeError)
"""The last is for a message of SQLite's that quotes a garbled name."""
_BAD_SCHEMA = "no such (table|column|tokenizer)|has no column|file format|vtable|fts5 file|unrecognized option"

MIGRATIONS: tuple[str, ...] = (
    """
    CREATE TABLE sessions (
        key INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE, title TEXT NOT NULL, cwd TEXT NOT NULL,
        created_at REAL NOT NULL, updated_at REAL NOT NULL, route TEXT NOT NULL,
        usage TEXT NOT NULL, message_count INTEGER NOT NULL, head INTEGER, base INTEGER,
        parent_id TEXT NOT NULL, hidden INTEGER NOT NULL
    );
    CREATE INDEX sessions_by_time ON sessions (updated_at);
    CREATE INDEX sessions_by_folder ON sessions (cwd, updated_at);
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY, parent INTEGER, session INTEGER NOT NULL, role TEXT NOT NULL,
        message TEXT NOT NULL
    );
    CREATE INDEX entries_by_session ON entries (session);
    CREATE TABLE partials (
        id INTEGER PRIMARY KEY, session INTEGER NOT NULL, message TEXT NOT NULL
    );
    CREATE TABLE pins (session INTEGER PRIMARY KEY, pin TEXT NOT NULL);
    CREATE TABLE aliases (id TEXT PRIMARY KEY, session INTEGER NOT NULL);
    CREATE TABLE checkpoints (
        id INTEGER PRIMARY KEY, entry INTEGER NOT NULL, path TEXT NOT NULL, before BLOB,
        before_digest TEXT NOT NULL, after_digest TEXT NOT NULL
    );
    CREATE INDEX checkpoints_by_entry ON checkpoints (entry);
    CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE VIRTUAL TABLE words USING fts5 (
        text, content='', columnsize=0, tokenize='unicode61 remove_diacritics 2'
    );
    CREATE VIRTUAL TABLE title_words USING fts5 (text, tokenize='unicode61 remove_diacritics 2')
    """,
    # The indexes may now be in parts. The first delete divides what is there: `traces.convert`.
    "INSERT INTO state SELECT 'unconverted', '1' FROM sqlite_sequence WHERE name = 'sessions'",
)
_DEFERRED = {(1, 2)}
"""Migrations that change no stored data. They need no backup, and wait for the first transaction."""


def opening_lock(path: Path) -> AbstractContextManager[None]:
    """Held to open the store, and all through a repair, so that no one opens the old file."""
    return folder_lock(private_folder(path.parent / "locks"))


class Database:
    """`empty_in_memory` is a new database that has nothing to do with the file. `copy_in_memory`
    is the file's content, for a disk that has no room for the files that SQLite needs to read it.
    """

    def __init__(
        self,
        path: Path,
        migrations: Sequence[str] = MIGRATIONS,
        *,
        empty_in_memory: bool = False,
        copy_in_memory: bool = False,
    ) -> None:
        self.path = path
        self.backups = path.parent / "backups"
        self.in_memory = empty_in_memory or copy_in_memory
        self._owed: Sequence[str] = ()
        with self._explained(), ExitStack() as on_failure:
            if self.in_memory:
                self._connect(":memory:", on_failure)
                if copy_in_memory:
                    self._load()
                self._upgrade(migrations, self._version(migrations))
            else:
                private_folder(path.parent)
                with opening_lock(path):
                    if not path.exists():
                        path.touch(0o600)
                    self._connect(path, on_failure)
                    version = self._version(migrations)
                if (version, len(migrations)) in _DEFERRED:
                    self._owed = migrations
                elif version < len(migrations):
                    self._migrate(migrations)
            self.run("PRAGMA synchronous = NORMAL")
            on_failure.pop_all()

    def _connect(self, path: Path | str, on_failure: ExitStack) -> None:
        self._db = sqlite3.connect(
            path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        on_failure.callback(self.close)
        self._db.text_factory = partial(str, encoding="utf-8", errors="replace")
        self.run("PRAGMA secure_delete = ON")
        self.run("PRAGMA fullfsync = ON")  # On macOS a plain fsync stops at the drive's cache.

    def _load(self) -> None:
        from . import pages  # Start-up does without it.

        if image := pages.with_log(self.path.read_bytes(), pages.log_of(self.path)):
            image[18:20] = b"\1\1"  # These say WAL mode, which memory does not have.
            self._db.deserialize(image)

    def close(self) -> None:
        self._db.close()

    def run(self, sql: str, *values: object) -> list[Any]:
        try:
            return self._db.execute(sql, values).fetchall()
        except _FAILURES as error:
            raise self._explain(error) from error

    def each(self, sql: str, *values: object) -> Iterator[Any]:
        """Like `run`, for more rows than memory should hold."""
        with self._explained():
            yield from self._db.execute(sql, values)

    def value(self, sql: str, *values: object) -> Any:
        rows = self.run(sql, *values)
        return rows[0][0] if rows else None

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._explained():
            self._db.executemany(sql, rows)

    def overwrite(self, table: str, column: str, rowid: int, data: bytes) -> bytes:
        """Write as much of `data` as fits over the start of a cell. Returns what was there."""
        try:
            with self._db.blobopen(table, column, rowid) as cell:
                old = cell.read(len(data))
                cell.seek(0)
                cell.write(data[: len(old)])
        except _FAILURES as error:
            raise self._explain(error) from error
        return old

    @contextmanager
    def writing(self, *, durable: bool = False) -> Iterator[None]:
        """One transaction. Any commit outlives the process; a `durable` one, a power cut too."""
        if self._db.in_transaction:
            yield
            return
        if durable:
            self.run("PRAGMA synchronous = FULL")
        try:
            self.run("BEGIN IMMEDIATE")
            if self._owed:
                self._upgrade(self._owed, self._version(self._owed))
            yield
            self.run("COMMIT")
            self._owed = ()
        finally:
            self._db.rollback()
            if durable:
                self.run("PRAGMA synchronous = NORMAL")

    def _version(self, migrations: Sequence[str]) -> int:
        version, tables, ours = self.run(
            "SELECT user_version, (SELECT count(*) FROM sqlite_master), "
            "(SELECT count(*) FROM sqlite_master WHERE name = 'title_words') "
            "FROM pragma_user_version"
        )[0]
        if ours and not 0 < version < 100:
            raise self.damaged(f"there is no format {version}")
        if version > len(migrations):
            raise StoreError(
                f"{self.path} has format {version}, newer than this version reads "
                f"({len(migrations)}). It was left untouched; upgrade hermes-tui."
            )
        if tables and not version:
            raise StoreError(f"{self.path} is another program's database. Move it elsewhere.")
        return int(version)

    def _migrate(self, migrations: Sequence[str]) -> None:
        # Switching to WAL ignores the busy timeout, so starters queue on the folder instead.
        with folder_lock(self.path.parent):
            version = self._version(migrations)
            if version == len(migrations):
                return
            if version:
                copy = private_folder(self.backups) / f"format{version}-{time.time_ns()}.db"
                copy.touch(0o600)
                with closing(sqlite3.connect(copy)) as backup:
                    self._db.backup(backup)
            self._enter_wal()
            self._upgrade(migrations, version)

    def _upgrade(self, migrations: Sequence[str], version: int) -> None:
        with self.writing(durable=True):
            for statement in ";".join(migrations[version:]).split(";"):
                self.run(statement)
            self.run(f"PRAGMA user_version = {len(migrations)}")

    def _enter_wal(self) -> None:
        """Wait out processes that are still reading the version, before they join the queue."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def damaged(self, fault: str) -> DamagedError:
        return DamagedError(self.path, fault)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise self._explain(error) from error

    def _explain(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if (
            code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
            or isinstance(error, UnicodeDecodeError)
            or (code == sqlite3.SQLITE_ERROR and re.search(_BAD_SCHEMA, str(error)))
        ):
            return self.damaged(str(error))
        problem = f"Cannot use the session store {self.path}: {error}."
        if code == sqlite3.SQLITE_BUSY:
            return StoreError(
                f"{problem} Another program holds it locked; close that and try again."
            )
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return UnwritableError(f"{problem} Check that the disk has free space.")
        return UnwritableError(
            f"{problem} Check that {self.path.parent} is a writable folder, or set HERMES_TUI_HOME."
        )
