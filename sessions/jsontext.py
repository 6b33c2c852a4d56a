"""JSON from outside, and the one way to cut a value out of it."""

import re
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")
Json = dict[str, Any]
MALFORMED = (ValueError, TypeError, AttributeError, LookupError, OverflowError)
"""What reading outside JSON raises where a value is not of the shape that is expected."""

_ESCAPES = re.compile(rb"(?i)\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))")


def decode(data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """Decode `data`; raises ValueError.

    JavaScript programs that cut a string inside an emoji write half a surrogate pair. It is
    read as U+FFFD.
    """
    try:
        return decoder.decode(data)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None
    except msgspec.DecodeError:
        mended = _ESCAPES.sub(lambda m: rb"\ufffd" if m[1] else m[0], data)
        if mended == data:
            raise
        return decode(mended, decoder)


OBJECT = msgspec.json.Decoder(Json)


def as_object(text: str | bytes) -> Json | None:
    """The JSON object in `text`, or None if it holds anything else."""
    try:
        return decode(text.encode() if isinstance(text, str) else text, OBJECT)
    except ValueError:
        return None


def dumps(value: object) -> str:
    return msgspec.json.encode(value).decode()


def dig(value: Any, *keys: str) -> Any:
    """`value[keys[0]][keys[1]]...`, or None where the path ends early."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
