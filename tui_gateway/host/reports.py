"""The answers to requests for what a front end shows beside a session."""

import asyncio

from sessions.errors import InputError
from sessions.text import well_formed

from ..base.paths import typed_path
from ..config.keys import key_in_use, key_status
from ..config.secrets import Secrets
from ..prompt.pin import Pin
from ..protocol import reports
from ..providers import copilot_runtime
from ..providers.identity import Recovered
from ..session.pinning import places_for, stored_pin
from ..tools.definitions import discover
from ..tools.finder import Finder
from ..tools.images import image_url
from ..tools.output import ToolError
from ..wire.failures import Failure
from .answers import answer
from .server import SessionServer


@answer.register
async def measure(request: reports.Measure, server: SessionServer) -> reports.Gauges:
    session, sizes = server.live(request.session), server.backends.context_sizes
    if not isinstance(recovery := session.recovery, Recovered):
        return reports.Gauges()
    config, provider = server.files.load(), recovery.provider
    if request.ask_server and not provider.command:
        await sizes.find(recovery.route, provider, key_in_use(provider, config, server.store))
    await session.history.load()
    pin, messages = stored_pin(session.history) or Pin(), session.history.messages
    used = await session.memo.seen(messages).tokens_used(pin) if messages else 0
    keys = key_status(provider, config, server.store)
    return reports.Gauges(used, sizes.known(recovery.route, provider), str(keys))


@answer.register
async def get_quota(request: reports.GetQuota, server: SessionServer) -> str:
    recovery = server.live(request.session).recovery
    if not (isinstance(recovery, Recovered) and recovery.provider.on_github):
        return ""
    config = server.files.load()
    key = key_in_use(recovery.provider, config, server.store)
    try:
        return await copilot_runtime.quota(server.children, config, recovery.provider, key)
    except Failure as failure:
        raise InputError(str(failure)) from None


@answer.register
async def list_tools(request: reports.ListTools, server: SessionServer) -> dict[str, str] | None:
    pin = stored_pin(server.live(request.session).history)
    return {tool["name"]: str(tool.get("description", "")) for tool in pin.tools} if pin else None


@answer.register
async def list_skills(request: reports.ListSkills, server: SessionServer) -> dict[str, str]:
    paths = server.files.paths
    places = places_for(paths, server.files.load(), server.live(request.session).cwd)
    found = await asyncio.to_thread(discover, "skills", places)
    return {name: skill.description for name, skill in found.items()}


@answer.register
async def list_files(request: reports.ListFiles, server: SessionServer) -> list[str]:
    config, cwd = server.files.load(), server.live(request.session).cwd
    finder = Finder(places_for(server.files.paths, config, cwd), server.children, Secrets(config))
    start = len(str(cwd).rstrip("/")) + 1
    try:
        names = await finder.files(cwd)
    except ToolError:
        return []
    return await asyncio.to_thread(lambda: sorted((well_formed(n[start:]) for n in names), key=len))


@answer.register
async def load_image(request: reports.LoadImage, server: SessionServer) -> str:
    path = typed_path(server.live(request.session).cwd, request.path)
    return await asyncio.to_thread(image_url, path)
