"""The wider rule that is offered with a command, such as `pytest *`."""

import re

from . import looks
from .command_patterns import risky
from .commands import Words

_CHECKERS = """
    pytest py.test unittest tox nox mypy pyright ruff black isort flake8 pylint jest vitest mocha
    eslint prettier tsc rspec rubocop phpunit ctest golangci-lint gofmt shellcheck
    """.split()
"""Whatever their arguments, they do the same kind of thing."""
_RUNNERS = r"(python[\d.]* -m|(uv|poetry|pdm|pipenv|hatch) run|npx|(bundle|pnpm) exec)"
_DESTRUCTIVE = """
    rm rmdir unlink shred dd truncate mv cp ln install rsync tee chmod chown chgrp kill pkill killall
    mkfs fdisk parted wipefs mount umount shutdown reboot systemctl crontab dropdb dropuser sed patch
    tar unzip gzip gunzip curl wget ssh scp sftp nc docker podman kubectl helm terraform aws gcloud
    az gh psql mysql sqlite3 redis-cli mongosh trash rimraf touch mkdir
    """.split()
_INTERPRETERS = (
    r"(python|pypy|ipython|perl|ruby|php|lua|node)[\d.]*|deno|tsx|ts-node|java|Rscript|npx|uvx|bunx"
)
_VERBS = re.compile(
    r"(?<![a-z])(rm|remove|delete|destroy|drop|prune|purge|clean|wipe|reset|force|push|publish"
    r"|deploy|release|(un)?install|add|i|exec|eval|dlx|x|run|config)(?![a-z])"
)
"""A subcommand or a script by such a name destroys things, or runs whatever follows it."""
COMMITTING = (["git", "add"], ["git", "commit"])


def is_destructive(words: Words) -> bool:
    """Whether the folder that it runs in decides what is lost."""
    program = words[0].rpartition("/")[2]
    if program == "git":
        return words[:2] not in COMMITTING
    return program.partition(".")[0] in _DESTRUCTIVE or program == "find" or risky(words)


def offered(words: Words) -> list[str]:
    """The patterns to offer for a simple command. None is safe for most that are not known."""
    if is_destructive(words) or looks.is_known(program := words[0].rpartition("/")[2]):
        return []
    if program == "git":  # Staging is for committing, so one yes covers both.
        return [f"{' '.join(start)} *" for start in COMMITTING if words[0] == "git"]
    if program in _CHECKERS:
        length = 1
    elif runner := re.match(f"{_RUNNERS} ", " ".join([program, *words[1:]])):
        length = len(runner[1].split()) + 1
        if not words[length - 1 :] or words[length - 1] not in _CHECKERS:
            return []
    else:
        length = 3 if program in ("npm", "pnpm", "yarn", "bun") and words[1:2] == ["run"] else 2
        if len(words) < length or re.fullmatch(_INTERPRETERS, program):
            return []
        if words[length - 1].startswith("-") or _VERBS.search(f"{program} {words[length - 1]}"):
            return []
    plain = all(re.fullmatch(r"[\w./:+-]+", word) for word in words[:length])
    return [f"{' '.join(words[:length])} *"] if plain else []
