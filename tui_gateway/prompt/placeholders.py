"""Filling in a command's text: `$ARGUMENTS`, `$1` to `$9`, and the shell lines in it."""

import re
import shlex

from sessions.errors import InputError

from ..base.patterns import lazy_pattern

_PLACEHOLDER = r"\$(?P<name>ARGUMENTS\b|[1-9](?![.,]?\d))"
_IN_TEXT = lazy_pattern(rf"(?<![^\s(\[])!`(?P<line>[^`\n]+)`|{_PLACEHOLDER}")
_IN_LINE = lazy_pattern(rf"{_PLACEHOLDER}|\$[$'{{\[(]|\(\(|\[\[|<<|.")
_WORD = lazy_pattern(r"""(?:"([^"]*)"|'([^']*)')(?!\S)|(\S+)""")
# After these, the shell no longer takes quotes as it usually does.
_UNQUOTABLE = {
    "": ("$'", "${", "$[", "((", "[[", "<<", "#"),
    '"': ("${", "$[", "$("),
    "'": (),
}


class Arguments:
    def __init__(self, typed: str) -> None:
        self._typed = typed
        self._words = ["".join(groups) for groups in _WORD.findall(typed)]

    def words(self, name: str) -> list[str]:
        return self._words if name == "ARGUMENTS" else self._words[int(name) - 1 : int(name)]

    def text(self, name: str) -> str:
        return self._typed if name == "ARGUMENTS" else "".join(self.words(name))


def _shell_line(line: str, arguments: Arguments) -> str:
    """Each argument is quoted for the place where it stands, so that it stays text."""
    pieces, quote, quotable, at = [], "", "$((" not in line, 0
    while found := _IN_LINE.match(line, at):
        piece, name = found[0], found["name"]
        if name:
            words = [arguments.text(name)] if quote else arguments.words(name)
            if quote == "'" and name != "ARGUMENTS" and not arguments.words(name):
                pass  # It belongs to a program such as awk.
            elif all(shlex.quote(word) == word for word in words):
                piece = " ".join(words)
            elif quotable or not any(words):
                piece = f"{quote}{shlex.join(words)}{quote}"
            else:
                raise InputError(f"Only plain words can be put for {piece} in `{line}`.")
            pieces.append(piece)
            at = found.end()
            continue
        if piece == "\\" and quote != "'":
            piece = line[at : at + 2]
        elif piece in _UNQUOTABLE[quote]:
            quotable = False
        elif piece[-1] in "'\"" and quote in ("", piece[-1]):
            quote = "" if quote else piece[-1]
        pieces.append(piece)
        at += len(piece)
    return "".join(pieces)


def fill(template: str, typed: str, *, keep_unfilled: bool) -> tuple[str, list[str]]:
    """The text, and its shell lines. It takes one pass, so an argument is never expanded."""
    arguments, lines = Arguments(typed), list[str]()

    def filled(found: re.Match[str]) -> str:
        if found["line"]:
            lines.append(_shell_line(found["line"], arguments))
            return f"(the output of `{lines[-1]}` follows)"
        unfilled = found["name"] != "ARGUMENTS" and not arguments.words(found["name"])
        return found[0] if unfilled and keep_unfilled else arguments.text(found["name"])

    return _IN_TEXT.sub(filled, template), list(dict.fromkeys(lines))
