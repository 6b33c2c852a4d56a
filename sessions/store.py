"""Sessions as heads into an append-only tree of messages.

Forking, rewinding and compacting move a head or add an entry; only `erase` removes any.
"""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec

from . import clock, tree
from .database import Database
from .errors import BusyError, InputError, StoreError
from .locks import WriterLock, socket_path
from .messages import Message
from .rows import Session as Session
from .rows import decode_message, decode_session, encode_message, session_cell
from .text import one_line

TITLE_LENGTH = 72


def title_for(messages: Sequence[Message]) -> str:
    prompts = (m.content for m in messages if m.role == "user" and m.content.strip())
    return one_line(next(prompts, ""), TITLE_LENGTH)


class Store:
    def __init__(
        self,
        path: Path,
        *,
        empty_in_memory: bool = False,
        copy_in_memory: bool = False,
        recover: bool = True,
    ) -> None:
        """With `recover`, the replies that crashes left in pieces are made whole, and a delete
        that was cut short is finished."""
        self.db = Database(path, empty_in_memory=empty_in_memory, copy_in_memory=copy_in_memory)
        self.folder = path.parent
        self.crashed: set[int] = set()
        """The sessions whose last reply is still in pieces, since the disk took no write."""
        if not recover:
            return
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            for session in self.select("key IN (SELECT session FROM partials)"):
                try:
                    self.lock(session, patience=0).release()
                except BusyError:
                    pass  # It is still streaming.
                except StoreError:
                    self.crashed.add(session.key)
            if self.db.run("SELECT 1 FROM state WHERE name GLOB 'reindex:*'"):
                from .traces import finish

                with suppress(StoreError):  # The next to open the store tries again.
                    finish(self.db)
            on_failure.pop_all()

    def close(self) -> None:
        self.db.close()

    def select(self, where: str = "1", *values: object, limit: int = -1) -> list[Session]:
        sql = f"SELECT * FROM sessions WHERE {where} ORDER BY updated_at DESC, key DESC LIMIT ?"
        rows = self.db.run(sql, *values, limit)
        try:
            return list(map(decode_session, rows))
        except ValueError as error:
            raise self.db.damaged("a session's row cannot be read") from error

    def recent(self, limit: int = -1, cwd: str | None = None) -> list[Session]:
        where = ("NOT hidden",) if cwd is None else ("cwd = ? AND NOT hidden", cwd)
        if not (stamps := clock.corrections(self.db, time.time())):
            return self.select(*where, limit=limit)
        sessions = sorted(self.select(*where), key=lambda s: -stamps.get(s.key, s.updated_at))
        return sessions if limit < 0 else sessions[:limit]

    def get(self, session_id: str) -> Session | None:
        found = self.select("id = ?", session_id) or self.select(
            "key = (SELECT session FROM aliases WHERE id = ?)", session_id
        )
        return found[0] if found else None

    def find(self, ref: str) -> Session:
        """The session with this id, title or unique id prefix."""
        if session := self.get(ref):
            return session
        found = self.select("title = ?1 OR substr(id, 1, length(?1)) = ?1", ref) if ref else []
        if ref and not found:
            found = [s for s in self.select() if s.title.casefold() == ref.casefold()]
        if len(found) == 1:
            return found[0]
        if not found:
            raise InputError(f"No session matches {ref!r}. See `hermes-tui session list`.")
        ids = ", ".join(session.id for session in found[:8])
        raise InputError(f"{ref!r} matches {len(found)} sessions: {ids}. Give one of the ids.")

    def _reread(self, session: Session) -> Session:
        for fresh in self.select("key = ?", session.key):
            return fresh
        raise InputError(f"Session {session.id} has been deleted.")

    def refresh(self, session: Session) -> None:
        fresh = self._reread(session)
        for name in Session.__struct_fields__:
            setattr(session, name, getattr(fresh, name))

    def lock(self, session: Session, patience: float = 0.2) -> WriterLock:
        """Become the session's writer, bring `session` up to date, and keep a crashed reply."""
        lock = WriterLock(self.folder / "locks", session.key, session.id, patience)
        try:
            self.refresh(session)
            if reply := self.partial(session):
                self.append(session, [reply], now=reply.timestamp)
            self.crashed.discard(session.key)
        except BaseException:
            lock.release()
            raise
        return lock

    def socket(self, session: Session) -> Path:
        return socket_path(self.folder / "locks", session.key)

    def create(self, session: Session) -> None:
        cells = [session_cell(value) for value in msgspec.structs.astuple(session)[1:]]
        with self.db.writing():
            marks = ", ?" * len(cells)
            self.db.run(f"INSERT INTO sessions VALUES (NULL{marks})", *cells)
            session.key = self.db.value("SELECT last_insert_rowid()")
            self._index_title(session.key, session.title)

    def update(self, session: Session, **changes: Any) -> None:
        if session.key:
            with self.db.writing():
                names = ", ".join(f"{name} = ?" for name in changes)
                cells = map(session_cell, changes.values())
                self.db.run(f"UPDATE sessions SET {names} WHERE key = ?", *cells, session.key)
                if "title" in changes:
                    self._index_title(session.key, changes["title"])
        for name, value in changes.items():
            setattr(session, name, value)

    def rename(self, session: Session, title: str) -> None:
        if not (title := one_line(title)):
            raise InputError("A title cannot be empty.")
        self.update(session, title=title)

    def _index_title(self, key: int, title: str) -> None:
        from .index import TITLES  # Start-up does without it.

        TITLES.replace(self.db, key, title)

    def insert(self, session: Session, parent: int | None, messages: Sequence[Message]) -> range:
        """Store a line of messages under `parent`, and return their entry ids."""
        with self.db.writing():
            first = (self.db.value("SELECT max(id) FROM entries") or 0) + 1
            self.add_entries(
                [
                    (n, n - 1 if n > first else parent, session.key, message)
                    for n, message in enumerate(messages, first)
                ]
            )
        return range(first, first + len(messages))

    def add_entries(self, entries: Sequence[tuple[int, int | None, int, Message]]) -> None:
        """Each is its id, its parent, its session's key and its message."""
        from .index import MESSAGES

        self.db.run_many(
            "INSERT INTO entries VALUES (?, ?, ?, ?, ?)",
            [(*links, m.role, encode_message(m)) for *links, m in entries],
        )
        MESSAGES.add(self.db, ((n, m.content) for n, _, _, m in entries))

    def append(self, session: Session, messages: Sequence[Message], now: float = 0) -> range:
        """Add messages at the head. They replace whatever was saved of a streaming reply."""
        changed = msgspec.structs.replace(session)
        with self.db.writing(durable=messages[-1].role == "user"):
            ids = self.insert(session, session.head, messages)
            count = session.message_count + sum(m.role != "summary" for m in messages)
            self.update(changed, head=ids[-1], message_count=count, updated_at=now or time.time())
            self.drop_partial(session)
            clock.restamp(self.db, time.time())
        session.head, session.message_count = changed.head, changed.message_count
        session.updated_at = changed.updated_at
        return ids

    def add_partial(self, session: Session, more: Message) -> None:
        self.db.run("INSERT INTO partials VALUES (NULL, ?, ?)", session.key, encode_message(more))

    def partial(self, session: Session) -> Message | None:
        """The reply that the saved pieces add up to."""
        sql = "SELECT CAST(message AS BLOB) FROM partials WHERE session = ? ORDER BY id"
        if not (parts := [decode_message(row[0]) for row in self.db.run(sql, session.key)]):
            return None
        return msgspec.structs.replace(
            parts[-1],
            content="".join(part.content for part in parts),
            reasoning="".join(part.reasoning for part in parts),
            status="interrupted",
        )

    def drop_partial(self, session: Session) -> None:
        self.db.run("DELETE FROM partials WHERE session = ?", session.key)

    def branch(self, head: int | None, limit: int = -1) -> list[tree.Entry]:
        """The entries from the root to `head`, or the last `limit` of them."""
        return list(tree.ancestors(self.db, head, limit))[::-1]

    def move_head(self, session: Session, head: int | None) -> None:
        count = tree.length(self.db, head)
        self.update(session, head=head, message_count=count, updated_at=time.time())

    def tips(self, session: Session) -> list[int]:
        return tree.tips(self.db, session)

    def fork(self, session: Session, head: int | None, title: str = "") -> Session:
        """A new session that shares the history up to `head`, without copying it."""
        fork = Session(
            title=one_line(title) or f"{one_line(session.title, 2 * TITLE_LENGTH)} (fork)",
            cwd=session.cwd,
            route=session.route,
            message_count=tree.length(self.db, head),
            head=head,
            base=head,
            parent_id=session.id,
        )
        with self.db.writing():
            self._reread(session)
            self.create(fork)
            self.set_pin(fork, self.pin(session))
        return fork

    def pin(self, session: Session) -> str:
        return self.db.value("SELECT pin FROM pins WHERE session = ?", session.key) or ""

    def set_pin(self, session: Session, pin: str) -> None:
        from .traces import put  # Start-up does without it.

        put(self.db, "pins", "pin", session.key, pin)

    def recall(self, name: str) -> str:
        """A small fact shared between processes, such as a draft or a spent key's marker."""
        return self.db.value("SELECT value FROM state WHERE name = ?", name) or ""

    def remember(self, name: str, value: str) -> None:
        if value == self.recall(name):
            return
        if value:
            self.db.run("REPLACE INTO state VALUES (?, ?)", name, value)
        else:
            self.db.run("DELETE FROM state WHERE name = ?", name)

    def files(self, session: Session) -> Path:
        """The folder for what a session keeps outside the database."""
        from hashlib import sha256  # It loads OpenSSL, which the first frame does without.

        return self.folder / "files" / sha256(session.id.encode()).hexdigest()[:16]

    def lineage(self, session_id: str) -> list[str]:
        """The session's id, then those of the sessions it descends from, deleted ones too."""
        ids: list[str] = []
        while session_id and session_id not in ids:
            ids.append(session_id)
            parent = self.db.value("SELECT parent_id FROM sessions WHERE id = ?", session_id)
            session_id = parent or self.recall(f"parent-of:{session_id}")
        return ids

    def output_folders(self, session_id: str) -> list[Path]:
        """The folders whose saved tool output the session may read, its own first."""
        return [self.files(Session(id=name)) / "output" for name in self.lineage(session_id)]


def draft_name(session: Session) -> str:
    """A session that is not stored yet keeps its draft under its folder's name."""
    return f"draft:{session.id}" if session.key else f"draft-in:{session.cwd}"
