"""Sharing the event loop while a request is prepared, and while a stream is read."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from sessions.messages import Message

T = TypeVar("T")
_MANY_MESSAGES = 500
_MANY_CHARS = 500_000
_SLICE = 0.002
_NAP = 0.04
_NAP_SHARE = 0.1
_QUIET = 0.00003
_TURNS = 40


def is_large(messages: Sequence[Message]) -> bool:
    return len(messages) > _MANY_MESSAGES or sum(map(_chars, messages)) > _MANY_CHARS


async def off_loop_if_large(messages: Sequence[Message], work: Callable[[], T]) -> T:
    """Do `work`, whose time grows with `messages`. For a few, a thread costs more than it saves."""
    if is_large(messages):
        return await asyncio.to_thread(work)
    return work()


def _chars(message: Message) -> int:
    size = len(message.content) + len(message.notes) + len(message.reasoning)
    if message.images or message.tool_calls:
        size += sum(map(len, message.images)) + sum(len(c.arguments) for c in message.tool_calls)
    return size


class Pacer:
    """Call `pause` whenever the clock has passed `due`.

    Behind a flood, it lets a key or a frame go all the way through before reading on. Ahead of a
    trickle, it naps, so that one read takes many chunks: a read costs far more than a chunk does.
    A nap delays the reply's end, so it is short while the reply is.
    """

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._start()

    def _start(self) -> None:
        self._wall, self._cpu = time.monotonic(), time.process_time()
        self.due = self._wall + _SLICE

    async def pause(self) -> None:
        elapsed, busy = time.monotonic() - self._wall, time.process_time() - self._cpu
        nap = min(_NAP, (self._wall - self._began) * _NAP_SHARE)
        if busy < elapsed / 2 and elapsed < nap:
            await asyncio.sleep(nap)
        else:
            for _ in range(_TURNS):
                before = time.monotonic()
                await asyncio.sleep(0)
                if time.monotonic() - before < _QUIET:  # Nothing else was ready to run.
                    break
        self._start()
