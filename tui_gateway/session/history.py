"""A session's current branch, in memory and on disk.

If the disk fails, messages stay in memory, and are written with the next one that can be. The
functions that take a `Store` run on the store's thread, one at a time and in order.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from msgspec.structs import replace

from sessions.activity import TAIL, outcome_name, state_name
from sessions.async_store import AsyncStore
from sessions.errors import BusyError, StoreError
from sessions.locks import WriterLock
from sessions.messages import Message, RunState, interrupted_result, open_calls, unfinished
from sessions.store import Session, Store, title_for
from sessions.tree import Entry, ancestors


class History:
    def __init__(self, store: AsyncStore, session: Session) -> None:
        self.store, self.session = store, session
        self.messages: list[Message] = []
        """The whole branch, once `load` has been awaited."""
        self.ids: list[int] = []
        """The entry of each message that is stored."""
        self.state: RunState = "idle"
        self._loaded = not session.key
        self._loading = asyncio.Lock()
        self._tail: list[Entry] = []
        self._lock: WriterLock | None = None

    @property
    def writable(self) -> bool:
        return bool(self._lock) or not self.session.key

    async def claim(self, patience: float = 0.2) -> None:
        """Become the writer, and close any call that a crash left open. Raises BusyError."""

        def claim(store: Store) -> list[Entry]:
            self._lock = self._lock or store.lock(self.session, patience)
            tail = store.branch(self.session.head, TAIL)
            if calls := open_calls([entry.message for entry in tail]):
                store.append(self.session, list(map(interrupted_result, calls)))
                tail = (tail + store.branch(self.session.head, len(calls)))[-TAIL:]
            if store.recall(state_name(self.session)):
                self.state = "interrupted" if unfinished([e.message for e in tail]) else "idle"
                self._write_state(store, self.state)
            return tail

        if not self.writable:
            async with self._loading:
                self._tail = await self.store.write(claim)
                self.messages, self.ids, self._loaded = [], [], False

    def set_state(self, state: RunState, outcome: Callable[[], str] = str) -> None:
        """Let other processes see what the session is doing, and how its last run ended."""
        if state != self.state:
            self.state = state
            self.store.write(lambda store: self._write_state(store, state, outcome()))

    def _write_state(self, store: Store, state: RunState, outcome: str = "") -> None:
        if self._lock:
            with suppress(StoreError), store.db.writing():  # Saving a message will tell.
                store.remember(state_name(self.session), "" if state == "idle" else state)
                store.remember(outcome_name(self.session), outcome)

    async def close(self) -> None:
        await self.try_to_save()
        if self._lock:
            self._lock.release()
            self._lock = None
        # A session that was open at start-up is exempt from garbage collection, by `gc.freeze`.
        self.messages.clear()
        self._tail.clear()

    async def load_tail(self) -> None:
        """The last few messages are all that the first frame needs."""
        self._tail = await self.store.read(lambda store: store.branch(self.session.head, TAIL))

    async def reread(self) -> None:
        """Catch up with what another process has written."""
        async with self._loading:
            await self.store.read(lambda store: store.refresh(self.session))
            await self.load_tail()
            self.messages, self.ids, self._loaded = [], [], False

    async def load(self) -> None:
        async with self._loading:
            if not self._loaded:
                await self._read_branch()

    async def _read_branch(self) -> None:
        """The tail is not read again: its images would be in memory twice."""
        head = self.session.head
        tail = self._tail if self._tail and self._tail[-1].id == head else []

        def read(store: Store) -> tuple[list[int], list[Message]]:
            ids, messages = [], []
            for entry in chain(
                reversed(tail), ancestors(store.db, tail[0].parent if tail else head)
            ):
                ids.append(entry.id)
                messages.append(entry.message)
            return ids[::-1], messages[::-1]

        self.ids, self.messages = await self.store.read(read)
        self._loaded, self._tail = True, []

    def tail(self) -> tuple[int | None, list[Message]]:
        """The last few messages, and the entry before them."""
        if not self._loaded:
            return self._tail[0].parent if self._tail else None, [e.message for e in self._tail]
        start = max(0, min(len(self.ids), len(self.messages)) - TAIL)
        return self.ids[start - 1] if start else None, self.messages[start:]

    def prompts(self) -> list[int]:
        return [at for at, message in enumerate(self.messages) if message.role == "user"]

    async def entry_before(self, position: int) -> int | None:
        await self.load()
        await self.save()
        return self.ids[position - 1] if position else None

    def unsaved(self) -> list[Message]:
        return self.messages[len(self.ids) :]

    def save(self, *more: Message) -> asyncio.Future[None]:
        """Write what is not on disk yet, and then `more`, which the caller goes on to append."""
        start = len(self.ids)
        waiting = [*self.messages[start:], *more]
        # Earlier writes may have stored some of them by the time that this one's turn comes.
        return self.store.write(lambda s: self._append(s, waiting[len(self.ids) - start :]))

    def add(self, message: Message) -> int:
        """Returns its position. If the disk fails, saving the next message will tell."""
        self.messages.append(message)
        self.save().add_done_callback(asyncio.Future.exception)
        return len(self.messages) - 1

    def known(self) -> Sequence[Message]:
        """As much of the branch as is in memory."""
        return self.messages if self._loaded else self.tail()[1]

    async def try_to_save(self) -> None:
        with suppress(StoreError, BusyError):
            await self.save()

    def _append(self, store: Store, messages: Sequence[Message]) -> None:
        session = self.session
        if not messages:
            return
        if session.key:
            self.ids.extend(store.append(session, messages))
            return
        row = replace(session, title=session.title or title_for(messages))
        try:
            with store.db.writing(durable=True):
                store.create(row)
                self._lock = store.lock(row)
                ids = store.append(row, messages)
                store.remember(state_name(row), "running")
        except BaseException:
            if self._lock:
                self._lock.release()
                self._lock = None
            raise
        for name in ("title", "head", "message_count", "updated_at", "key"):
            setattr(session, name, getattr(row, name))
        self.ids.extend(ids)

    def update(self, **changes: Any) -> Awaitable[None]:
        """Change the session's row, in memory once that has worked on disk."""
        return self.store.write(lambda store: store.update(self.session, **changes))

    def update_soon(self, **changes: Any) -> None:
        """Change the row in memory now. If the disk fails, saving the next message will tell."""
        for name, value in changes.items():
            setattr(self.session, name, value)

        def update(store: Store) -> None:
            with suppress(StoreError):
                store.update(replace(self.session), **changes)

        self.store.write(update)

    async def move(self, head: int | None) -> None:
        async def move() -> None:
            async with self._loading:
                await self.save()
                await self.store.write(lambda store: store.move_head(self.session, head))
                if self._loaded and head in self.ids:
                    end = self.ids.index(head) + 1
                    self.ids, self.messages = self.ids[:end], self.messages[:end]
                else:
                    self._loaded = False
                    await self._read_branch()
                if self.state == "interrupted":
                    self.set_state("idle")

        moving = asyncio.ensure_future(move())
        try:
            await asyncio.shield(moving)
        except asyncio.CancelledError:  # Halfway, memory and disk would be on different branches.
            await moving
            raise
