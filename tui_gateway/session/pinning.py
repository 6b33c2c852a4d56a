"""Checking a session's pin before a run, and making a new one where an input has changed."""

import asyncio
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from sessions.errors import StoreError
from sessions.jsontext import Json, dumps
from sessions.rows import damage_notice

from .. import protocol as p
from ..base.paths import Paths
from ..config.schema import Config
from ..executors.interface import RunContext
from ..policy.places import Places
from ..prompt import pin
from ..tools import skills
from ..tools.definitions import own_folders
from ..tools.mcp import server_instructions
from ..tools.mcp.connection import change_notice
from .history import History


def places_for(paths: Paths, config: Config, cwd: Path, *also_readable: Path) -> Places:
    folders = [folder.resolve() for folder in own_folders("skills", paths.settings)]
    return Places(cwd, paths, [*also_readable, *folders], config)


def stored_pin(history: History) -> pin.Pin | None:
    """None also for a pin from an imported file that is not one of ours."""
    with suppress(msgspec.DecodeError):
        pinned = msgspec.json.decode(history.store.quick.pin(history.session), type=pin.Pin)
        if all(isinstance(tool.get("name"), str) for tool in pinned.tools):
            return pinned
    return None


async def _from_servers(
    run: RunContext, pinned: pin.Pin | None
) -> tuple[dict[str, list[Json]], dict[str, str]]:
    """Each MCP server's tools and its section of the system prompt: as pinned, if they are."""
    served, sections = {}, {}
    private = pin.private_names(run.config.agent)
    for connection in run.toolbox.servers:
        name = connection.name
        if connection.problem:
            run.warn_once(connection.problem)
        tools = pin.pinned_tools(pinned, name, connection.server)
        if pinned and tools is not None:
            section = server_instructions.find(name, pinned.system)
            if connection.tools and not tools:
                run.warn_once(f"The MCP server {name} is up now. /reload adds its tools.")
            elif connection.tools is not None and (
                notice := change_notice(name, tools, connection.tools)
            ):
                run.warn_once(notice)
        else:
            run.emit(p.Waiting(f"Starting the MCP server {name}"))
            await connection.settled()
            run.emit(p.Waiting(""))
            tools = connection.tools or []
            text = pin.scrub(run.secrets.redact(connection.instructions), private)
            section = server_instructions.section(name, text, run.warn_once)
        served[name], sections[name] = tools, section
    return served, sections


async def settle_pin(history: History, run: RunContext, model: str, reload: bool) -> pin.Pin:
    pinned = stored_pin(history)
    current, why = await due_pin(pinned, run, model, reload)
    if damage := damage_notice(history.messages):
        run.warn_once(damage)
    if current is not pinned:
        session, text = history.session, dumps(current)
        with suppress(StoreError):
            await history.store.write(lambda store: store.set_pin(session, text))
    if why:
        run.emit(p.Notice(f"The system prompt was pinned again: {why}."))
    return current


async def due_pin(
    pinned: pin.Pin | None, run: RunContext, model: str, reload: bool
) -> tuple[pin.Pin, str]:
    """The pin for a request now, and why it is not `pinned`. It stores nothing."""
    served, instructions = await _from_servers(run, None if reload else pinned)
    problems: list[str] = []
    places = run.toolbox.places
    run.toolbox.skills = await asyncio.to_thread(skills.discover, places, problems.append)
    guides = await asyncio.to_thread(pin.guides, places, places.paths.settings, problems.append)
    for problem in problems:
        run.warn_once(problem)
    inputs = pin.gather(
        run.config.agent,
        guides,
        run.toolbox.places.cwd,
        run.toolbox.skills,
        run.config.mcp_servers,
        served,
        model,
    )
    current, why = pin.repin(pinned, inputs)
    if current is pinned and any(
        section != server_instructions.find(name, current.system)
        for name, section in instructions.items()
    ):
        current, why = pin.render(inputs), "an MCP server's instructions changed"
    if current is not pinned:
        system = current.system + "".join(instructions.values())
        current = replace(current, system=run.secrets.redact(system))
    return current, why
