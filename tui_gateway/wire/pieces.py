"""JSON in pieces, so that a request is sent without ever being one string."""

from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from sessions.jsontext import Json

SLICE = 2**18
_GAP = b"\0"
"""JSON never has this byte, so it can mark where something else goes."""


class LongText:
    """A string from `start` on, such as an image. It is encoded as it is sent, and never copied."""

    def __init__(self, text: str, start: int = 0) -> None:
        self._text, self._start = text, start
        self._size = sum(map(len, self))

    def __len__(self) -> int:
        """In bytes, as JSON."""
        return self._size

    def __iter__(self) -> Iterator[bytes]:
        yield b'"'
        for at in range(self._start, len(self._text), SLICE):
            yield msgspec.json.encode(self._text[at : at + SLICE])[1:-1]
        yield b'"'


Piece = bytes | LongText


class Array:
    """A JSON array whose items are encoded once, as they are added."""

    def __init__(self, pieces: Iterable[Piece] = ()) -> None:
        self.pieces = list(pieces)

    def extend(self, items: list[Json]) -> None:
        if not items:
            return
        new = encode(items)
        assert isinstance(new[0], bytes)
        new[0] = (b"," if self.pieces else b"") + new[0][1:]
        assert isinstance(new[-1], bytes)
        new[-1] = new[-1][:-1]
        # Each piece costs a write to the socket, so a small one joins the one before it.
        last = self.pieces[-1] if self.pieces else None
        if isinstance(last, bytes) and len(last) < SLICE:
            new[0] = last + new[0]
            self.pieces.pop()
        self.pieces += new


def encode(value: object, order: Literal["sorted"] | None = None) -> list[Piece]:
    """`value` as JSON. It may hold `LongText` and `Array`."""
    inserts: list[list[Piece]] = []

    def leave_gap(part: object) -> msgspec.Raw:
        if isinstance(part, Array):
            inserts.append([b"[", *part.pieces, b"]"])
        elif isinstance(part, LongText):
            inserts.append([part])
        else:
            raise TypeError(f"{type(part).__name__} is not JSON")
        return msgspec.Raw(_GAP)

    first, *others = msgspec.json.encode(value, enc_hook=leave_gap, order=order).split(_GAP)
    pieces: list[Piece] = [first]
    for insert, after in zip(inserts, others, strict=True):
        pieces += [*insert, after]
    return pieces


def chunks(pieces: Iterable[Piece]) -> Iterator[bytes]:
    """Their bytes, with none much over `SLICE`."""
    for piece in pieces:
        if isinstance(piece, LongText):
            yield from piece
        elif len(piece) <= 4 * SLICE:
            yield piece
        else:
            yield from (piece[at : at + SLICE] for at in range(0, len(piece), SLICE))
