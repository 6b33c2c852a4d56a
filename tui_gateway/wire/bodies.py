"""A request's body. What an earlier request had of the history is not mended or encoded again."""

import asyncio
from collections.abc import Sequence

from sessions.messages import Message, extends

from . import pieces
from .history import Mender
from .pacing import off_loop_if_large
from .reply import Wire
from .request import Request

_BATCH = 400


def _settings(request: Request) -> object:
    """All that decides how a history is mended and encoded."""
    return (
        request.route,
        request.provider.quirks,
        request.system,
        request.tools,
        request.dropped,
        request.stale_until,
    )


class _Encoded:
    """One history, as far as it has been taken in, for one way of sending it."""

    def __init__(self, wire: Wire, request: Request) -> None:
        self._settings = _settings(request)
        self._mender, self.encoder = Mender(request), wire.encoder(request)
        self._items = pieces.Array()
        self.messages: list[Message] = []

    def leads_to(self, request: Request) -> bool:
        return (
            self._settings == _settings(request)
            and extends(request.messages, self.messages)
            and self._mender.can_take(request.messages[len(self.messages) :])
        )

    def add(self, messages: Sequence[Message]) -> None:
        self._encode(self._mender.take(messages))
        self.messages += messages

    def _encode(self, mended: Sequence[Message]) -> None:
        for at in range(0, len(mended), _BATCH):
            self._items.extend(self.encoder.add(mended[at : at + _BATCH]))

    def body(self, request: Request) -> list[pieces.Piece]:
        self._encode(self._mender.ending())
        items = pieces.Array(self._items.pieces)
        items.extend(self.encoder.last_items())
        return pieces.encode(self.encoder.body(request, items) | request.provider.extra_body)


class Bodies:
    """Makes the bodies of one conversation's requests."""

    def __init__(self) -> None:
        self._latest: _Encoded | None = None
        self._turns = asyncio.Lock()

    async def _caught_up(self, wire: Wire, request: Request) -> _Encoded:
        # It is put back only once it is whole, as a cancelled thread goes on changing it.
        known, self._latest = self._latest, None
        kept = known if known and known.leads_to(request) else None
        new = request.messages[len(kept.messages) if kept else 0 :]

        def catch_up() -> _Encoded:
            encoded = kept or _Encoded(wire, request)
            encoded.add(new)
            return encoded

        self._latest = await off_loop_if_large(new, catch_up)
        return self._latest

    async def prepare(self, wire: Wire, request: Request) -> None:
        """Do now most of the work for a request that will extend this one."""
        async with self._turns:
            await self._caught_up(wire, request)

    async def make(self, wire: Wire, request: Request) -> tuple[list[pieces.Piece], str]:
        """The body, and the digest that the reply's signed reasoning is bound to, if it is."""
        async with self._turns:
            encoded = await self._caught_up(wire, request)
            return encoded.body(request), encoded.encoder.prefix()
