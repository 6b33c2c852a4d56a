"""A value in the middle of a text, written as JSON, as Python or in Gemma's notation."""

import ast
import json
import re
from typing import Any

from sessions.jsontext import as_object

from ...base.patterns import lazy_pattern

_TOKEN = lazy_pattern(
    r"""\s*(?:
        (?P<fence><\|"\|>|<escape>)(?P<verbatim>.*?)(?P=fence)
      | (?P<string>r?(?:'''.*?'''|\"\"\".*?\"\"\"
            |"[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'))
      | (?P<key>[\w$@.-]+)\s*[:=]
      | (?P<word>[\w.+-]+)
      | (?P<mark>[][{}(),:])
    )""",
    re.DOTALL | re.VERBOSE,
)
_WORDS = {"True": "true", "False": "false", "None": "null"}
_ESCAPE = lazy_pattern(r"""\\[\\'"abfnrtvxuU0\n]|(\\)|(\n)""")


class UnreadableError(ValueError):
    """The text is cut off, or is not what it began as."""


def read_value(text: str, start: int) -> tuple[Any, int]:
    """The value at `start`, and where it ends. `(a=1)` is read as `{"a": 1}`."""
    out: list[str] = []
    depth, at = 0, start
    while token := _TOKEN.match(text, at):
        at = token.end()
        if mark := token["mark"]:
            depth += (mark in "[{(") - (mark in "]})")
            if mark in "]})" and out[-1:] == [","]:
                out.pop()
            if mark in "()":  # The outermost hold arguments, and any others a tuple.
                outermost = depth == (1 if mark == "(" else 0)
                mark = ("{}" if outermost else "[]")[mark == ")"]
            out.append(mark)
        else:
            out.append(_as_json(token))
        if depth <= 0:
            if whole := as_object(f'{{"value": {" ".join(out)}}}'):
                return whole["value"], at
            break
    raise UnreadableError


def _as_json(token: re.Match[str]) -> str:
    if token["fence"]:
        return json.dumps(token["verbatim"])
    if token["key"]:
        return json.dumps(token["key"]) + ":"
    if token["word"]:
        return _WORDS.get(token["word"], token["word"])
    return json.dumps(_string(token["string"]))


def _string(written: str) -> object:
    try:
        return json.loads(written, strict=False)
    except ValueError:
        pass
    if not written.startswith("r"):  # Python rejects a line break, and warns of an unknown escape.
        written = _ESCAPE.sub(lambda m: r"\\" if m[1] else r"\n" if m[2] else m[0], written)
    try:
        return ast.literal_eval(written)
    except (SyntaxError, ValueError):
        raise UnreadableError from None
