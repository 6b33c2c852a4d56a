"""Matching a rule's pattern against a command: narrowly to allow it, and widely to deny it."""

import re
from collections.abc import Sequence
from functools import lru_cache

from ..base.rules import Rule, wildcard
from .commands import WRAPPERS, Part, Words, everything_run, split

_PROGRAMMABLE = frozenset(
    [
        "awk",
        "gawk",
        "mawk",
        "source",
        ".",
        "trap",
        "alias",
        "hash",
        "enable",
        "export",
        "declare",
        "typeset",
        "local",
        "readonly",
        "let",
        "read",
        "mapfile",
        "readarray",
        "set",
        "shopt",
        "test",
    ]
)
# Options that make a program that looks harmless write a file or run something.
_RISKY = {
    "sort": r"-[^-]*[oT]|--(o|com|t)",
    "find": r"-(exec|ok|delete|fprint|fls)",
    "fd": r"-[^-]*[xX]|--exec",
    "rg": r"--pre|--hostname-bin",
    "git": r"--(out|ext|exec|upload|receive|open-f|config|textconv)|-O|-c$|.*ext::",
    "tree": r"-[^-]*[oR]",
    "tar": r"-[^-]*[IF]|--(to-c|use-c|checkpoint-a|rsh|rmt|info|new-v)",
    "date": r"-[^-I]*s|--s",
    "file": r"-[^-]*C|--co",
    "printf": r"-v",
    "less": r"-[^-]*[oO]|--log|--LOG|\+",
    "man": r"-[^-]*[PH]|--(pager|html)",
    "base64": r"-[^-]*o|--o",
    "curl": r"-[^-]*[oOKTDc]|--(output|remote-name|config|upload|dump|cookie-jar|trace)",
}
_WRITES_SECOND_OPERAND = ("uniq", "xxd")


def risky(words: Words) -> bool:
    program, arguments = words[0].rpartition("/")[2], words[1:]
    if program in _PROGRAMMABLE or (program in WRAPPERS and program != "find"):
        return True
    if program == "sed":  # Its scripts can write and run, so only printing lines is plain.
        script, *files = [word for word in arguments if word != "-n"] or [""]
        return not re.fullmatch(r"[\d,$]+p", script) or any(w[:1] in "-*?[" for w in files)
    if program in _WRITES_SECOND_OPERAND:
        operands = [word for word in arguments if word == "-" or not word.startswith("-")]
        return len(operands) > 1 or any(set(word) & set("*?[") for word in operands)
    if program not in _RISKY:
        return False
    for before, word in zip(words, arguments, strict=False):
        # A glob can expand to an option, given a file with such a name.
        expands = re.match(r"(?:-[^=]*)?[*?\[]", word) and not re.match(
            "-i?(name|path)$|-g$|--$", before
        )
        if expands or re.match(_RISKY[program], word):
            return True
    return False


@lru_cache(maxsize=4096)
def _without_quotes(pattern: str) -> str:
    try:
        return " ".join(split(pattern.replace("\\*", "\0"))).replace("\0", "\\*")
    except ValueError:
        return pattern


def _matches(rule: Rule, text: str) -> bool:
    pattern = _without_quotes(rule.pattern)
    return wildcard(pattern, text) or (pattern.endswith(" *") and wildcard(pattern[:-2], text))


def allows(rule: Rule, part: Part) -> bool:
    if " " in part.words[0]:
        return False
    if not rule.exact:
        return _matches(rule, " ".join(part.words)) and not risky(part.words)
    # Quotes matter where they change what is meant: `rm "a b"` is not `rm a b`, nor `'*'` `*`.
    if set(part.text) & set("*?[~"):
        return wildcard(rule.pattern, part.text)
    try:
        return split(rule.pattern) == part.words
    except ValueError:
        return False


def denying(rules: Sequence[Rule], command: str) -> Rule | None:
    """The first of `rules` that matches the command, or anything that it runs."""
    texts = {" ".join(words) for words in everything_run(command)} if rules else set()
    for rule in rules:
        if wildcard(rule.pattern, command.strip()) or any(_matches(rule, text) for text in texts):
            return rule
    return None
