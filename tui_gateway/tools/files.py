"""Changing files as bytes, so that whatever an edit does not touch stays as it was."""

import codecs
import os
from pathlib import Path

from sessions.checkpoints import digest

from . import line_diff
from .output import ToolError

MAX_EDIT_BYTES = 32 * 2**20


class MissingFileError(ToolError):
    """Whoever reports it adds the path that was probably meant, or else `advice`."""

    def __init__(self, path: Path, advice: str = "") -> None:
        super().__init__(f"{path} does not exist.")
        self.path, self.advice = path, advice


class FolderError(ToolError):
    """Whoever reports it adds the files that are in it."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is a folder. Name a file in it.")
        self.path = path


def require_file(path: Path) -> None:
    if not path.exists():
        raise MissingFileError(path)
    if path.is_dir():
        raise FolderError(path)
    if not path.is_file():  # Opening a pipe or a device could block for ever.
        raise ToolError(f"{path} is not a regular file.")


def encoding_of(data: bytes) -> str:
    """Latin-1 maps every byte to itself, so any file that is not UTF-8 survives a round trip."""
    try:
        data.decode()
    except UnicodeDecodeError:
        return "latin-1"
    return "utf-8"


def refuse_binary(path: Path, start: bytes) -> None:
    if b"\0" in start[:8192]:
        raise ToolError(f"{path} is binary or UTF-16, which the file tools do not handle.")


def current(path: Path, last_seen: str | None) -> bytes | None:
    """The file as it is, unless it is no longer what the model last saw."""
    if not path.exists():
        return None
    require_file(path)
    if path.stat().st_size > MAX_EDIT_BYTES:
        raise ToolError(f"{path} is larger than {MAX_EDIT_BYTES >> 20} MiB, the limit for edits.")
    if not path.stat().st_mode & 0o222 or not os.access(path, os.W_OK):
        raise ToolError(f"{path} is read-only.")
    data = path.read_bytes()
    if last_seen and last_seen != digest(data):
        raise ToolError(f"{path} has changed since it was read. Read it again first.")
    return data


def newline_of(text: str) -> str:
    return "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"


def encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        odd = error.object[error.start]
        raise ToolError(f"The file is not UTF-8, and {odd!r} does not fit its encoding.") from None


def rewritten(before: bytes | None, content: str) -> bytes:
    """`content` in the encoding, and with the BOM and line ends, of the file that it replaces."""
    if not before or b"\0" in before[:8192]:
        return content.encode()
    bom = codecs.BOM_UTF8 if before.startswith(codecs.BOM_UTF8) else b""
    content = content.removeprefix("\ufeff")
    newline = newline_of(before.decode("latin-1"))
    if newline == "\n" and "\r\n" in content:
        return bom + content.encode()
    return bom + encoded(content.replace("\r\n", "\n").replace("\n", newline), encoding_of(before))


def diff(name: str, before: bytes | None, after: bytes) -> str:
    old, new = (
        [
            line.removesuffix("\r")
            for line in data.decode(encoding_of(data)).removesuffix("\n").split("\n")
        ]
        if data
        else []
        for data in (before, after)
    )
    body = line_diff.hunks(old, new)
    return "\n".join([f"--- {name}", f"+++ {name}", *body]) if body else ""
