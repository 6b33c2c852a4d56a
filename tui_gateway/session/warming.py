"""Warming a session's server with the parts that a run would have, but unseen and unstored."""

from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from sessions.errors import HermesError

from ..config.schema import Config
from ..executors.chain import Target
from ..policy.consent import Consent
from ..prompt.pin import Pin
from ..tools.mcp.connection import Connection
from .parts import RunParts, SessionParts
from .pinning import due_pin, stored_pin


async def _refuse(*_: object) -> NoReturn:
    raise HermesError("A warm-up runs no tools.")


async def warm(
    parts: SessionParts, config: Config, target: Target, cwd: Path,
    connections: Sequence[Connection],
) -> None:  # fmt: skip
    """Raises HermesError. Whatever there is to tell is left for the next run to find and tell."""
    quiet = replace(parts, emit=lambda _: None, warnings_given=set())
    run = RunParts(quiet, config, cwd, Consent("plan", None, _refuse), connections, _refuse).context

    async def pin() -> Pin:
        pinned = stored_pin(parts.history)
        return (await due_pin(pinned, run, target.route.model, parts.reload_tools))[0]

    await parts.executors.warm_up.send(run, target, parts.history.messages, pin)
