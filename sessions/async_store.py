"""The store as an event loop uses it.

A write may wait for a disk or for another process's lock, so writes go to one thread, in order.
Long reads go to another. In WAL mode a read waits for no one, so the loop does short ones itself.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeVar

from .errors import StoreError
from .store import Store

T = TypeVar("T")


class Facts(Protocol):
    """Small facts that processes share, such as which key is spent."""

    def recall(self, name: str) -> str: ...

    def remember(self, name: str, value: str) -> None: ...


class _Worker:
    """A thread with a connection of its own, opened when first needed."""

    def __init__(self, path: Path, *, recover: bool) -> None:
        self._path, self._recover = path, recover
        self._thread = ThreadPoolExecutor(1, "store")
        self._store: Store | None = None

    def submit(self, work: Callable[[Store], T]) -> asyncio.Future[T]:
        def run() -> T:
            if not self._store:
                self._store = Store(self._path, recover=self._recover)
                # What is read is kept as messages, so pages are seldom wanted twice.
                self._store.db.run("PRAGMA cache_size = -512")
            return work(self._store)

        return asyncio.shield(asyncio.wrap_future(self._thread.submit(run)))

    async def close(self) -> None:
        def close() -> None:
            if self._store:
                self._store.close()

        await asyncio.wrap_future(self._thread.submit(close))
        self._thread.shutdown()


class AsyncStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer, self._reader = _Worker(path, recover=True), _Worker(path, recover=False)
        self._unwritten: dict[str, str] = {}
        self._opened = False

    async def open(self) -> None:
        """Create or migrate the file, and take up what a crash left. Raises StoreError."""
        if not self._opened:
            await self.write(lambda _: None)
            self._opened = True

    @cached_property
    def quick(self) -> Store:
        """For reading a few rows on the loop. Never write through it."""
        return Store(self.path, recover=False)

    def write(self, work: Callable[[Store], T]) -> asyncio.Future[T]:
        """It is queued at once, and runs to its end even if no one waits for it."""
        return self._writer.submit(work)

    async def read(self, work: Callable[[Store], T]) -> T:
        await self.open()
        return await self._reader.submit(work)

    def recall(self, name: str) -> str:
        unwritten = self._unwritten.get(name)
        return self.quick.recall(name) if unwritten is None else unwritten

    def remember(self, name: str, value: str) -> None:
        """In the background. If the store fails, the fact holds for this process alone."""
        if value == self.recall(name):
            return
        self._unwritten[name] = value

        def forget(writing: asyncio.Future[None]) -> None:
            with suppress(StoreError):
                writing.result()
                if self._unwritten.get(name) == value:
                    del self._unwritten[name]

        self.write(lambda store: store.remember(name, value)).add_done_callback(forget)

    async def close(self) -> None:
        if quick := self.__dict__.pop("quick", None):
            quick.close()
        await self._reader.close()
        await self._writer.close()
