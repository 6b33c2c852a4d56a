"""What a shell command would run, as bash's grammar has it.

`understood` is narrow, for allowing: only plain commands joined by `&&`, `||`, `;` and `|` count,
with redirects that only join or discard output.
`everything_run` is wide, for denying: it looks inside substitutions, `bash -c` strings and wrappers
such as `env`.
"""

import re
import shlex
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

Words = list[str]
MAX_CHARS = 100_000

_PLAIN = frozenset(
    [
        "program",
        "list",
        "pipeline",
        "redirected_statement",
        "command",
        "command_name",
        "word",
        "number",
        "string",
        "string_content",
        "raw_string",
        "concatenation",
        "&&",
        "||",
        ";",
        "|",
        '"',
    ]
)
_JOINTS = ("&&", "||", "|")
_HARMLESS_REDIRECT = re.compile(rb"(?:[12]?>&[12]|(?:[12&]?>>?|<) ?/dev/null)(?=[ \t\n;|]|&&|\Z)")
_SHELLS = frozenset(["sh", "bash", "zsh", "dash", "ksh", "fish", "eval", "su"])
WRAPPERS = _SHELLS | frozenset(
    [
        "env",
        "xargs",
        "sudo",
        "doas",
        "time",
        "timeout",
        "nice",
        "ionice",
        "nohup",
        "setsid",
        "stdbuf",
        "exec",
        "command",
        "builtin",
        "watch",
        "find",
        "busybox",
        "flock",
        "parallel",
        "strace",
        "chroot",
    ]
)


class Part(NamedTuple):
    """One simple command."""

    words: Words
    text: str
    raw: Words
    """The words as they were typed, with their quotes."""
    joint: str
    """What comes before it: `&&`, `||`, `|`, or `;` for anything else."""
    piped: bool
    """Whether its output goes into a pipe."""


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def _nodes(command: str) -> Iterator["Node"]:
    stack = [_parser().parse(command.encode()).root_node]
    while stack:
        yield (node := stack.pop())
        stack += reversed(node.children)


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")


def split(text: str) -> Words:
    """As `shlex.split`, which is slow, and needed only where something is quoted."""
    return shlex.split(text) if re.search(r"""['"\\]""", text) else re.findall(r"[^ \t\r\n]+", text)


def understood(command: str) -> list[Part] | None:
    """Each simple command, if those are all that `command` holds."""
    # The grammar and bash disagree about escaped white space and other control characters.
    if len(command) > MAX_CHARS or re.search(r"\\\s|[^\S \t\n]|[\x00-\x08\x0e-\x1f]", command):
        return None
    parts: list[Part] = []
    source, joint, skip_to = command.encode(), ";", 0
    for node in _nodes(command):
        text = _text(node)
        if node.start_byte < skip_to:
            continue
        if node.type == "file_redirect" and node.parent and node.parent.type != "command":
            found = _HARMLESS_REDIRECT.match(source, node.start_byte)
            if not found or found.end() != node.end_byte:
                return None
            skip_to = node.end_byte
            continue
        if node.type == "$" and node.parent and node.parent.type == "string":
            continue
        if node.type not in _PLAIN or node.has_error:
            return None
        if node.type in _JOINTS and parts:
            joint = node.type
            parts[-1] = parts[-1]._replace(piped=joint == "|")
        if node.type == "word" and re.search(r"[{}$`()<>;&|\s]", text):
            return None
        if node.type == "string" and re.search(r'`|\\\$|\$(?!"\Z)', text):
            return None
        if node.type == "command":
            try:
                words = split(text)
            except ValueError:
                return None
            raw = list(map(_text, node.children))
            if not words or "=" in words[0] or len(raw) != len(words):
                return None
            parts.append(Part(words, text, raw, joint, piped=False))
            joint = ";"
    return parts or None


def everything_run(command: str, depth: int = 0) -> Iterator[Words]:
    if depth > 4:
        return
    for node in _nodes(command.replace("\\\n", "")):
        if node.type == "heredoc_body":
            yield from everything_run(_text(node).replace("`", "\n"), depth + 1)
        if node.type != "command":
            continue
        kept = (c for c in node.children if c.type not in ("variable_assignment", "file_redirect"))
        words = [_unquoted(_text(child)) for child in kept]
        if not words:
            continue
        wrapped = words[0].rpartition("/")[2] in WRAPPERS
        for start in range(min(len(words), 50) if wrapped else 1):
            program, rest = words[start].rpartition("/")[2], words[start + 1 :]
            yield [words[start], *rest]
            while program == "git" and rest and rest[0].startswith("-"):
                rest = rest[2 if rest[0] in ("-C", "-c", "--git-dir", "--work-tree") else 1 :]
            if program != words[start] or len(rest) < len(words) - start - 1:
                yield [program, *rest]
            if program in _SHELLS:
                for script in rest:
                    yield from everything_run(script.removeprefix("<<<"), depth + 1)


def other_words(command: str, depth: int = 0) -> Iterator[tuple[str, bool]]:
    """The words that are no program's arguments, and whether output is redirected to each."""
    for node in _nodes(command):
        if node.type == "file_redirect":
            for target in node.children_by_field_name("destination"):
                yield _unquoted(_text(target)), ">" in _text(node)
        elif node.type in ("variable_assignment", "for_statement"):
            yield from ((_unquoted(_text(v)), False) for v in node.children_by_field_name("value"))
        elif node.type == "command" and depth < 4 and node.children:
            words = [_unquoted(_text(child)) for child in node.children]
            if any(word.rpartition("/")[2] in _SHELLS for word in words):
                for script in words[1:]:
                    yield from other_words(script, depth + 1)


def alternatives(pattern: str) -> list[str]:
    """What braces expand to, as in `*.{c,h}`."""
    patterns = [pattern]
    while len(patterns) < 256 and (found := re.search(r"\{([^{}]*)\}", patterns[0])):
        first = patterns.pop(0)
        patterns += (
            first[: found.start()] + one + first[found.end() :] for one in found[1].split(",")
        )
        patterns.sort(key=lambda candidate: "{" not in candidate)
    return patterns


def _unquoted(word: str) -> str:
    try:
        return " ".join(split(word))
    except ValueError:
        return word
