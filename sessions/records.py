"""Whole sessions, out of the store and into it."""

from collections.abc import Iterable, Iterator
from hashlib import sha256

from msgspec import Struct

from .branches import offshoot
from .jsontext import dumps
from .messages import Message
from .store import Session, Store, title_for
from .text import one_line

_BATCH_MESSAGES = 5000


class Branch(Struct):
    parent: int | None
    """A position among all the messages listed before this branch, summaries included."""
    messages: list[Message]


class Record(Struct):
    """A session outside the store."""

    session: Session
    messages: list[Message]
    branches: list[Branch] = []
    aliases: list[str] = []
    pin: str = ""

    @property
    def damaged(self) -> bool:
        lines = (self.messages, *(branch.messages for branch in self.branches))
        return any(message.damaged for line in lines for message in line)


def load(store: Store, session: Session) -> Record:
    entries = store.branch(session.head)
    positions = {entry.id: at for at, entry in enumerate(entries)}
    branches = []
    for tip in store.tips(session):
        if own := offshoot(store.db, tip, positions):
            branches.append(Branch(positions.get(own[0].parent or 0), [e.message for e in own]))
            positions |= {entry.id: at for at, entry in enumerate(own, len(positions))}
    aliases = [
        row[0] for row in store.db.run("SELECT id FROM aliases WHERE session = ?", session.key)
    ]
    messages = [entry.message for entry in entries]
    if session.key in store.crashed and (reply := store.partial(session)):
        for branch in branches:
            if branch.parent is not None and branch.parent >= len(messages):
                branch.parent += 1
        messages.append(reply)
    return Record(session, messages, branches, aliases, store.pin(session))


def save_all(store: Store, records: Iterable[Record]) -> tuple[list[Session], int]:
    """The sessions that were new, and how many were there already.

    A commit is dear for the search index, so small sessions share one.
    """
    new: list[Session] = []
    total, pending = 0, iter(records)
    while batch := _batch(pending):
        total += len(batch)
        with store.db.writing():
            new += (record.session for record in batch if save(store, record))
    return new, total - len(new)


def _batch(records: Iterator[Record]) -> list[Record]:
    batch, size = [], 0
    while size < _BATCH_MESSAGES and (record := next(records, None)):
        batch.append(record)
        size += len(record.messages) + 1
    return batch


def save(store: Store, record: Record) -> bool:
    """Store a record whole, or return False if it is there already.

    One that holds anything new, under an id that is taken, gets an id made from its content.
    """
    session, messages = record.session, record.messages
    session.title = one_line(session.title) or title_for(messages)
    session.message_count = sum(m.role != "summary" for m in messages)
    with store.db.writing():
        if existing := store.get(session.id):
            namesakes = [existing, *store.select("instr(id, ?) = 1", f"{session.id}-")]
            paths = _paths(record)
            if any(paths <= _paths(load(store, other)) for other in namesakes):
                return False
            while store.get(session.id):
                session.id += "-" + sha256(b"".join(sorted(paths))).hexdigest()[:6]
        store.create(session)
        ids = list(store.insert(session, None, messages))
        store.update(session, head=ids[-1] if ids else None)
        for branch in record.branches:
            parent = None if branch.parent is None else ids[branch.parent]
            ids += store.insert(session, parent, branch.messages)
        if record.pin:
            store.set_pin(session, record.pin)
        store.db.run_many(
            "INSERT OR IGNORE INTO aliases VALUES (?, ?)",
            [(a, session.key) for a in record.aliases],
        )
    return True


def _paths(record: Record) -> set[bytes]:
    """A digest for each message, of what it says and of all that leads up to it."""
    digests: list[bytes] = []
    for branch in (Branch(None, record.messages), *record.branches):
        digest = b"" if branch.parent is None else digests[branch.parent]
        for m in branch.messages:
            said = (m.role, m.content, m.images, m.reasoning, m.notes, m.tool_calls)
            digests.append(digest := sha256(digest + dumps(said).encode()).digest())
    return set(digests)
