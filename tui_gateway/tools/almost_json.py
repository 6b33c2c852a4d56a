"""Reading JSON with slips in its punctuation. Text that was cut off is never completed."""

import json
import re
from collections.abc import Iterator
from typing import Any

from sessions.jsontext import as_object
from sessions.text import well_formed

from ..base.patterns import lazy_pattern

_TOKEN = lazy_pattern(
    r"""\s*+(?:(?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')(?!["'\w])"""
    r"|(?P<key>[A-Za-z_][\w-]*+)(?=\s*:)"
    r"|(?P<word>-?\d++(?:\.\d+)?(?:[eE][-+]?\d+)?|true|false|null|True|False|None)(?![\w.])"
    r"|(?P<mark>[][{}:,]))",
    re.DOTALL,
)
_FENCED = lazy_pattern(r"(?s)```\w*\s(.*)```")
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_ESCAPE = lazy_pattern(r'(?s)\\(?:u[0-9a-fA-F]{4}|.)|"')
_CLOSING = {"{": "}", "[": "]"}


def _string(literal: str) -> str:
    """An escape that JSON lacks, such as a regular expression's `\\d`, keeps its backslash."""
    body = literal[1:-1]
    escapes = {found[1] for found in _ESCAPE.findall(body) if len(found) == 2}
    if escapes - set("\"'\\/bfnrt") and escapes & set("bf"):
        raise ValueError("Backslashes are both escapes and text")
    quotes_escaped = "'" not in _ESCAPE.sub("", body)

    def valid(found: re.Match[str]) -> str:
        escape = found[0]
        if escape == "\\'" and quotes_escaped:
            return "'"
        return escape if len(escape) > 2 or escape[1:] in tuple('"\\/bfnrt') else f"\\{escape}"

    return well_formed(json.loads(f'"{_ESCAPE.sub(valid, body)}"', strict=False))


def _outline(text: str) -> tuple[str, list[Any]]:
    """`text` with a number in quotes for each key and value, and those. Raises ValueError."""
    pieces: list[str] = []
    values: list[Any] = []
    awaited: list[str] = []
    at = 0
    while not pieces or awaited:
        if not (token := _TOKEN.match(text, at)):
            raise ValueError("Cut off, or not JSON")
        at = token.end()
        if mark := token["mark"]:
            if mark in _CLOSING:
                awaited.append(_CLOSING[mark])
            elif mark in "}]" and (not awaited or awaited.pop() != mark):
                raise ValueError("The brackets do not match")
            pieces.append(mark)
            continue
        pieces.append(f'"{len(values)}"')
        if word := token["word"]:
            values.append(json.loads(_PYTHON_WORDS.get(word, word)))
        else:
            values.append(token["key"] or _string(token["string"]))
    if text[at:].strip("}], \t\r\n"):
        raise ValueError("More follows")
    return " ".join(pieces), values


def _filled(shape: Any, values: Iterator[tuple[int, Any]]) -> Any:
    if isinstance(shape, dict):
        return {str(_filled(key, values)): _filled(inner, values) for key, inner in shape.items()}
    if isinstance(shape, list):
        return [_filled(inner, values) for inner in shape]
    number, value = next(values, (None, None))
    if shape != str(number):
        raise ValueError("The repair lost or invented a value")
    return value


def read(text: str) -> Any:
    """The value that `text` can only mean, or None.

    The repair library guesses where a string ends, so it gets only the punctuation.
    """
    if (whole := as_object(text)) is not None:
        return whole
    import json_repair

    text = text.strip()
    try:
        outline, values = _outline(fenced[1] if (fenced := _FENCED.fullmatch(text)) else text)
        remaining = enumerate(values)
        value = _filled(json_repair.loads(outline), remaining)
    except (ValueError, RecursionError):
        return None
    return None if next(remaining, None) else value
