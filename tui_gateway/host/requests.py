"""The answers to requests about live sessions."""

import asyncio
from bisect import bisect_left

from sessions.messages import Message
from sessions.text import well_formed

from .. import protocol as p
from ..base.paths import folder_name, working_folder
from ..config.crashes import log
from .answers import answer
from .server import SessionServer


@answer.register
async def get_settings(_: p.GetSettings, server: SessionServer) -> p.Settings:
    paths = server.files.paths
    names = (well_formed(str(path)) for path in (paths.config, paths.store, paths.skills))
    return p.Settings(server.files.load().ui, *names)


@answer.register
async def log_error(request: p.LogError, server: SessionServer) -> str:
    return await asyncio.to_thread(log, request, server.files)


@answer.register
async def open_session(request: p.Open, server: SessionServer) -> p.Opened:
    # Its own folder may have been deleted, which must not keep the user from the next session.
    beside = [s.cwd for s in server.sessions.values() if folder_name(s.cwd) == request.cwd]
    return await server.open(request, beside[0] if beside else working_folder(request.cwd))


@answer.register
async def preload(request: p.Preload, server: SessionServer) -> None:
    await server.live(request.session).preload()


@answer.register
async def settle(request: p.Settle, server: SessionServer) -> None:
    await server.live(request.session).runs.settled()


@answer.register
async def save(request: p.Save, server: SessionServer) -> list[str]:
    history = server.live(request.session).history
    await history.try_to_save()
    return [message.content for message in history.unsaved()]


@answer.register
async def close(request: p.Close, server: SessionServer) -> None:
    await server.release(server.live(request.session))


@answer.register
async def carry_on(_: p.CarryOn, server: SessionServer) -> None:
    await server.carry_on()


@answer.register
async def get_messages(request: p.GetMessages, server: SessionServer) -> list[Message]:
    entry, limit = request.entry, request.limit
    if session := server.sessions.get(request.session):
        history = session.history
        await history.load()
        end = bisect_left(history.ids, entry) + 1
        if history.ids[end - 1 : end] == [entry]:
            return history.messages[0 if limit is None else max(0, end - limit) : end]
    found = await server.store.read(lambda s: s.branch(entry, -1 if limit is None else limit))
    return [one.message for one in found]
