"""When a command needs more than the sandbox gives."""

import re

from ..base.patterns import lazy_pattern
from . import commands

_BLOCKED = lazy_pattern(
    r"""
    (git\ (add|commit|push|pull|fetch|clone|checkout|switch|restore|merge|rebase|reset|revert|rm|mv
        |cherry-pick|stash(?!\ (list|show)))
    |(python[\d.]*\ -m\ |uv\ )?pip[\d.]*\ (install|download)
    |(uv|poetry|pdm)\ (add|sync|lock|install)
    |(npm|pnpm|yarn|bun)\ (install|i|ci|add|update)
    |cargo\ (add|fetch|install|update)|go\ (get|mod\ download)|(gem|bundle)\ install
    )(\ |$)
    """,
    re.VERBOSE,
)
_SYMPTOMS = lazy_pattern(
    r"read-only file system|\bEROFS\b|network is unreachable|\bENETUNREACH\b|\bEAI_AGAIN\b"
    r"|could(n't| not) resolve host|temporary failure (in name resolution|resolving)"
    r"|name or service not known|unable to resolve host|cannot connect to the docker daemon",
    re.IGNORECASE,
)


def known_to_be_blocked(command: str) -> bool:
    """It writes to `.git`, or installs from the network."""
    return any(_BLOCKED.match(" ".join(words)) for words in commands.everything_run(command))


def likely_blocked(command: str, output: str) -> bool:
    """Whether a command that failed with `output` would likely have worked outside."""
    return bool(_SYMPTOMS.search(output)) or known_to_be_blocked(command)
