"""Feeding an answer to its `Reply` as it comes, and giving up on a server that has gone quiet."""

import asyncio
import math
import time
from collections.abc import AsyncIterator

from .failures import Failure
from .pacing import Pacer
from .reply import Reply

PATIENCE = 12
"""How many idle timeouts a server may spend sending bytes that add nothing to the reply."""
_CLOSING_SECONDS = 0.1
"""Reading to the end lets the connection be used again, but is not worth waiting for."""


def silence(seconds: float) -> Failure:
    return Failure("transient", f"no data for {seconds:.5g} s (the idle timeout)")


class Receiver:
    """Its `deadline` goes around the whole request. Between the headers and the reply's start, the
    server may be silent for `first_wait` seconds, and from then on for `idle`."""

    def __init__(self, reply: Reply, idle: float, first_wait: float) -> None:
        self._reply, self._idle, self._wait = reply, idle, first_wait
        self._loop = asyncio.get_running_loop()
        self._grew_at = self._loop.time()
        self._silent_at = math.inf
        self._progress = 0
        self._chunks: list[bytes] = []
        self._error: Exception | None = None
        self.deadline = asyncio.timeout(PATIENCE * idle)

    async def read(self, stream: AsyncIterator[bytes]) -> None:
        """The chunks that came in one read of the socket are fed as one, which costs far less."""
        chunks, pacer = self._chunks, Pacer()
        self._heard()
        try:
            async for chunk in stream:
                if not chunks:
                    self._loop.call_soon(self._feed)  # It runs once this task has to wait.
                chunks.append(chunk)
                if time.monotonic() > pacer.due:
                    self._feed()
                    if not self._reply.complete:
                        await pacer.pause()
        finally:
            self._feed()
        if self._error:
            raise self._error

    def _feed(self) -> None:
        reply, data = self._reply, b"".join(self._chunks)
        self._chunks.clear()
        if not data or self._error or reply.closed:
            return
        try:
            reply.feed(data)
        except Exception as error:  # No one would hear of it from a callback.
            self._error = error
        self._heard()

    def _heard(self) -> None:
        reply, now = self._reply, self._loop.time()
        if reply.progress != self._progress:
            self._progress, self._grew_at = reply.progress, now
        if reply.begun:
            self._wait = self._idle
        wait = 0 if self._error else _CLOSING_SECONDS if reply.closed else self._wait
        if not self.deadline.expired():
            self._silent_at = now + wait
            self.deadline.reschedule(min(self._silent_at, self._grew_at + PATIENCE * self._idle))

    def cut_short(self, failure: Failure) -> None:
        """The request ended in `failure`. That matters only if the reply had not ended first."""
        if self._error:
            raise self._error from None
        if not (self._reply.complete or self._reply.closed):
            raise failure from None

    def timed_out(self) -> Failure:
        patience = PATIENCE * self._idle
        if self._silent_at > self._grew_at + patience:
            return Failure("transient", f"nothing but keep-alives for {patience:g} s")
        return silence(self._wait)
