"""The answers to requests about stored sessions. None of their work is done on the event loop."""

import asyncio
from contextlib import closing
from pathlib import Path

from sessions import documents, record_json, records
from sessions.activity import Activity
from sessions.branches import endings
from sessions.erase import erase
from sessions.errors import InputError
from sessions.files import open_private
from sessions.jsontext import dumps
from sessions.search import prompts, search, terms
from sessions.store import Session, Store
from sessions.text import well_formed

from ..base.paths import typed_path
from ..config.secrets import Secrets
from ..protocol import library
from ..session.live import LiveSession
from .answers import answer
from .server import SessionServer


def _info(row: Session, activity: Activity) -> library.SessionInfo:
    return library.SessionInfo(
        row.id, row.title, row.cwd, row.updated_at, row.message_count, row.route, row.head,
        activity.state(row), activity.live(row),
    )  # fmt: skip


def _stored(server: SessionServer, session_id: str) -> LiveSession:
    if not (session := server.live(session_id)).row.key:
        raise InputError("This session has no messages yet.")
    return session


@answer.register
async def list_sessions(
    request: library.ListSessions, server: SessionServer
) -> list[library.SessionInfo]:
    def read(store: Store) -> list[library.SessionInfo]:
        activity = Activity(store)
        rows = activity.recent(request.limit, request.cwd or None, only_live=request.live)
        return [_info(row, activity) for row in rows]

    return await server.store.read(read)


@answer.register
async def search_sessions(request: library.Search, server: SessionServer) -> library.Matches:
    def read(store: Store) -> list[library.Hit]:
        activity = Activity(store)
        return [
            library.Hit(_info(hit.session, activity), hit.entry, hit.snippet, hit.marks)
            for hit in search(store, request.query, request.limit)
        ]

    return library.Matches(terms(request.query), await server.store.read(read))


@answer.register
async def list_branches(
    request: library.ListBranches, server: SessionServer
) -> list[library.Branch]:
    row = server.live(request.session).row

    def branches(store: Store) -> list[library.Branch]:
        tips = store.tips(row)
        if row.head is not None and row.head not in tips:
            tips.append(row.head)
        return [
            library.Branch(tip, tip == row.head, end.length, end.prompt, end.reply)
            for tip, end in endings(store.db, tips[::-1]).items()
        ]

    return await server.store.read(branches) if row.key else []


@answer.register
async def locate(request: library.Locate, server: SessionServer) -> int | None:
    history = server.live(request.session).history
    await history.load()
    return history.ids.index(request.entry) if request.entry in history.ids else None


@answer.register
async def fork(request: library.Fork, server: SessionServer) -> library.SessionInfo:
    session = _stored(server, request.session)
    await session.history.load()
    length = len(session.history.messages)
    if request.position is not None:
        length = max(0, min(request.position + 1, length))
    head = await session.history.entry_before(length)
    return await server.store.write(
        lambda store: _info(store.fork(session.row, head, request.title), Activity(store))
    )


def _write(path: Path, record: records.Record) -> None:
    match path.suffix.lower():
        case ".html" | ".htm":
            text = documents.to_html([record])
        case ".jsonl" | ".json":
            text = dumps(record_json.to_json(record)) + "\n"
        case _:
            text = documents.to_markdown(record)
    try:
        with open(path, "x", encoding="utf-8", opener=open_private) as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error


@answer.register
async def export(request: library.Export, server: SessionServer) -> str:
    session = _stored(server, request.session)
    row, secrets = session.row, Secrets(server.files.load())
    path = typed_path(session.cwd, request.path or f"session-{row.id.replace('/', '-')}.md")

    def load(store: Store) -> records.Record:
        record = records.load(store, row)
        record.messages += session.history.unsaved()
        return record

    # On the writer's thread, so that no message is stored between the two reads.
    record = await server.store.write(load)
    await asyncio.to_thread(lambda: _write(path, secrets.scrubbed(record)))
    return well_formed(str(path))


@answer.register
async def delete(request: library.Delete, server: SessionServer) -> None:
    def work() -> None:
        # It may wait for readers, so it has a connection of its own.
        with closing(Store(server.store.path)) as store:
            erase(store, store.find(request.ref))

    await asyncio.to_thread(work)


@answer.register
async def list_prompts(request: library.ListPrompts, server: SessionServer) -> list[str]:
    return await server.store.read(lambda store: prompts(store, request.limit))


@answer.register
async def set_theme(request: library.SetTheme, server: SessionServer) -> None:
    await asyncio.to_thread(lambda: server.files.editor.set_theme(request.theme))
