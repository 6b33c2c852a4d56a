"""Another process that is attached to a session hosted here. Nothing it sends can fail a run."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from sessions.errors import HermesError, InputError

from .. import protocol as p
from ..base.sockets import peer_uid
from ..protocol import encoding, frames
from ..protocol.frames import Frame
from ..session.commands import send
from ..session.live import LiveSession
from ..session.subscribers import Viewer

_BACKLOG_BYTES = 8 * 2**20
_HELLO_SECONDS = 10
_GOODBYE_SECONDS = 1
_REDACTED_ALREADY = (p.Delta, p.ToolOutput, p.MessageAdded, p.BranchChanged)
_FELL_BEHIND = "This client stopped reading for too long, so the session's host dropped it."


class Guest:
    def __init__(
        self,
        connection: socket.socket,
        session: LiveSession,
        ask: Callable[[p.Request[Any]], Awaitable[Any]],
    ) -> None:
        self.heeded = True
        """False once the host is letting go of the session."""
        self.commands: set[asyncio.Task[None]] = set()
        self._requests: set[asyncio.Task[None]] = set()
        self._connection, self._session, self._ask = connection, session, ask
        self._writer: asyncio.StreamWriter | None = None
        self._viewer = Viewer(window=False)
        self._largest = 0

    async def serve(self) -> None:
        reader, self._writer = await asyncio.open_unix_connection(sock=self._connection)
        try:
            await self._greet(reader)
            detach = self._session.attach(self._hear, self._viewer)
            try:
                await self._take_calls(reader)
            finally:
                detach()
        except HermesError as error:
            self._fail(0, error)
        except (EOFError, OSError):
            pass
        finally:
            self._writer.close()
            for task in self._requests:
                task.cancel()
        if self.commands:
            await asyncio.wait(self.commands)

    async def _greet(self, reader: asyncio.StreamReader) -> None:
        if peer_uid(self._connection) != os.geteuid():
            raise InputError("This session belongs to another user.")
        self._write(frames.WELCOME, 0, frames.Welcome(frames.VERSION, os.getpid()))
        async with asyncio.timeout(_HELLO_SECONDS):
            frame = await frames.read(reader, (frames.HELLO,), 1024)
        hello = encoding.decode(frame.body, frames.Hello)
        if hello.version != frames.VERSION:
            raise InputError("This session's host is another version of hermes-tui.")
        self._viewer.window = hello.window

    async def _take_calls(self, reader: asyncio.StreamReader) -> None:
        kinds = (frames.COMMAND, frames.REQUEST)
        while True:
            frame = await frames.read(reader, kinds, frames.MAX_CALL_BYTES)
            if self.heeded:
                tasks = self.commands if frame.kind == frames.COMMAND else self._requests
                tasks.add(task := asyncio.ensure_future(self._answer(frame)))
                task.add_done_callback(tasks.discard)

    async def _answer(self, frame: Frame) -> None:
        work = self._obey if frame.kind == frames.COMMAND else self._request
        try:
            self._write(frames.ANSWER, frame.number, await work(frame.body))
        except HermesError as error:
            self._fail(frame.number, error)
        except Exception as error:
            why = f"The session's host failed with {self._session.report(error)}"
            self._fail(frame.number, HermesError(why))

    async def _obey(self, body: bytes) -> None:
        command = encoding.decode_command(body)
        if isinstance(command, p.UseServers):  # Their settings could name this process's keys.
            raise InputError("Only a session's host can give it MCP servers.")
        await send(self._session, command, self._viewer)

    async def _request(self, body: bytes) -> object:
        request = encoding.decode_request(body)
        if not frames.for_the_host(request) or getattr(request, "session") != self._session.row.id:  # noqa: B009
            raise InputError(f"A session's host does not answer this {type(request).__name__}.")
        if isinstance(request, p.Preload):
            await self._session.preload(self._viewer)
            return None
        return await self._ask(request)

    def _hear(self, numbered: p.Numbered) -> None:
        event = numbered.event
        if isinstance(event, p.Snapshot):
            scrubbed, state = self._session.secrets.scrubbed, event.state
            state.status, state.progress = scrubbed(state.status), scrubbed(state.progress)
        elif not isinstance(event, _REDACTED_ALREADY):
            numbered = replace(numbered, event=self._session.secrets.scrubbed(event))
        self._write(frames.EVENT, 0, numbered)
        if isinstance(event, p.Dropped) and self._writer:
            self._writer.close()

    def _fail(self, number: int, error: HermesError) -> None:
        message = self._session.secrets.redact(str(error))
        self._write(frames.FAILURE, number, frames.Failure(message, error.exit_code))

    def _write(self, kind: int, number: int, value: object) -> None:
        if not (writer := self._writer) or writer.is_closing():
            return
        if writer.transport.get_write_buffer_size() > _BACKLOG_BYTES + self._largest:
            farewell = encoding.encode(frames.Failure(_FELL_BEHIND, 1))
            writer.write(Frame(frames.FAILURE, 0, farewell).packed())
            writer.close()
            self._viewer.window = False
            return
        data = Frame(kind, number, encoding.encode(value)).packed()
        self._largest = max(self._largest, len(data))
        writer.write(data)

    async def say_goodbye(self) -> None:
        if writer := self._writer:
            self._write(frames.GOODBYE, 0, None)
            writer.close()
            with suppress(OSError):
                await asyncio.wait_for(writer.wait_closed(), _GOODBYE_SECONDS)
            if writer.transport.get_write_buffer_size():
                writer.transport.abort()
