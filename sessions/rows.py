"""Sessions and messages as the store's rows hold them."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, get_args
from zlib import crc32

import msgspec
from msgspec.structs import replace

from .messages import Message, Role, Route, Usage

DAMAGE_NOTE = "[This message was damaged on disk. Some of it may be wrong or missing.]"
_CHECKSUM = b',"crc":"%08x"}'
_CHECKSUM_LENGTH = len(_CHECKSUM % 0)
_CONTENT = b'"content":"'
_SESSION_CELLS = tuple[
    int, str, str, str, float, float, str, str, int, int | None, int | None, str, int
]
_decode_message = msgspec.json.Decoder(Message).decode
_decode_route = msgspec.json.Decoder(Route).decode
_decode_usage = msgspec.json.Decoder(dict[str, Usage]).decode


class Session(msgspec.Struct):
    """A session's row. `key` is 0 until its first message is stored."""

    key: int = 0
    id: str = msgspec.field(default_factory=lambda: os.urandom(6).hex())
    title: str = ""
    cwd: str = ""
    created_at: float = msgspec.field(default_factory=time.time)
    updated_at: float = msgspec.field(default_factory=time.time)
    route: Route = Route()
    usage: dict[str, Usage] = {}
    """By the label of the route that answered."""
    message_count: int = 0
    head: int | None = None
    base: int | None = None
    """The entry that it was forked at."""
    parent_id: str = ""
    hidden: bool = False

    @property
    def total_usage(self) -> Usage:
        return sum(self.usage.values(), Usage())


def session_cell(value: object) -> object:
    return msgspec.json.encode(value).decode() if isinstance(value, Route | dict) else value


def decode_session(row: Sequence[Any]) -> Session:
    """Raises ValueError for a damaged row."""
    session = Session(*msgspec.convert(row, _SESSION_CELLS))
    session.route, session.usage = _decode_route(row[6]), _decode_usage(row[7])
    session.hidden = bool(session.hidden)
    return session


def encode_message(message: Message) -> str:
    """JSON whose last field is a checksum of the bytes before it."""
    body = bytearray()  # Changed in place, since an image makes each copy slow.
    msgspec.json.Encoder().encode_into(replace(message, damaged=False), body)
    del body[-1]
    body += _CHECKSUM % crc32(body)
    return body.decode()


def decode_message(data: bytes | None, role: object = "assistant") -> Message:
    """The message in a row, or what is left of it, marked as `damaged`."""
    data = data or b""
    try:
        message = _decode_message(data)
        checksum = _CHECKSUM % crc32(memoryview(data)[:-_CHECKSUM_LENGTH])
        if data.endswith(checksum) or _predates_checksums(data, message):
            return message
    except ValueError:
        pass
    return _remains(data, role)


def _predates_checksums(data: bytes, message: Message) -> bool:
    if data.startswith(b',"crc":"', -_CHECKSUM_LENGTH):
        return False
    # Without a checksum, a misspelt field is the one sign. It would pass for an empty message.
    return bool(message.content) or set(msgspec.json.decode(data)) <= {*Message.__struct_fields__}


def _remains(data: bytes, role: Any) -> Message:
    """Each field that can still be read, and the content as far as it goes."""
    roles = get_args(Role)
    if isinstance(role, bytes):
        role = role.decode(errors="replace")
    if role not in roles:
        role = next((name for name in roles if name.encode() in data[:20]), "assistant")
    names = "|".join([*Message.__struct_fields__[1:], "crc"])
    fields: dict[str, Any] = {}
    for piece in re.split(f',(?="(?:{names})":)', data.decode(errors="replace"))[1:]:
        name = piece.split('"')[1]
        for end in ("}", ""):
            with suppress(ValueError, AttributeError):
                read = _decode_message(f'{{"role":"{role}",{piece}{end}')
                fields.setdefault(name, getattr(read, name))
    # The content comes second. It is found by its place, since its name may be what was hit.
    start = len(f'{{"role":"{role}",')
    content = fields.get("content", "")
    if not content and sum(a == b for a, b in zip(data[start:], _CONTENT, strict=False)) > 7:
        text = data[start + len(_CONTENT) :].decode(errors="replace")
        content = _unescaped(re.split(f'","(?:{names})":|"}}$', text)[0])
    return replace(
        Message(role, **fields),
        content=f"{content}\n\n{DAMAGE_NOTE}".lstrip("\n"),
        images=tuple(url for url in fields.get("images", ()) if url.isascii()),
        signed=None,  # A provider refuses a whole request for a wrong signature.
        damaged=True,
    )


def _unescaped(text: str) -> str:
    return re.sub(
        r'\\(?:["\\/bfnrt]|u00[0-9a-f]{2})',
        lambda escape: msgspec.json.decode(f'"{escape[0]}"', type=str),
        re.sub(r"[\x00-\x1f]+", "\ufffd", text),
    )


def damage_notice(messages: Sequence[Message]) -> str:
    """What to tell a user who resumes `messages`, or nothing if they are whole."""
    numbers = [str(n) for n, message in enumerate(messages, 1) if message.damaged]
    if not numbers:
        return ""
    return (
        f"This session is damaged on disk, in message {', '.join(numbers)}. What could be read "
        "is kept, and marked. Run `hermes-tui doctor --repair`."
    )
