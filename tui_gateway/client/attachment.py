"""A session that was live in another process when it was opened here.

This process's server keeps a read-only stand-in for it, which answers the requests that need no
host. When the host goes, the stand-in takes the session over, unless another client is first.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar, cast

from msgspec.structs import replace

from sessions.errors import BusyError, HermesError

from .. import protocol as p
from ..base.paths import named_folder
from ..protocol.frames import for_the_host
from ..session import commands
from ..session.live import LiveSession
from ..session.subscribers import Subscribers
from .remote import HostLostError, NoHostError, Remote, not_listening

R = TypeVar("R")
_OPENING_SECONDS = 1
_HANDOVER_SECONDS = 10
_READ_ONLY = "It is read-only here, and /fork makes a copy."
_NO_SERVERS = (
    "The editor's MCP servers are not used while another process hosts this session, "
    "since they would start with that process's keys."
)


class Attachment:
    def __init__(self, stand_in: LiveSession) -> None:
        self._session = stand_in
        self._remote: Remote | None = None
        self._standing_in = False
        """Whether the events come from the stand-in now."""
        self._state: p.State
        self._subscribers = Subscribers(stand_in.report)
        self._unheard: list[p.TextReturned] = []
        self._placed = asyncio.Event()
        """Clear while it looks for the session's host."""
        self._following: asyncio.Task[None] | None = None

    async def open(self, request: p.Open, opened: p.Opened) -> p.Opened:
        """Raises BusyError if it cannot attach, except in a window, which can still read."""
        try:
            await self._find_host(_OPENING_SECONDS)
        except BusyError as error:
            if not request.in_window:
                raise
            notice = p.Notice(f"{error} {_READ_ONLY}", "warning")
            opened = replace(opened, notices=[notice, *opened.notices])
        self._place()
        if self._remote:
            self._following = asyncio.ensure_future(self._follow())
            status = self._state.status
            said = (
                f"Attached to process {self._remote.pid}, which runs this session in {status.cwd} "
                f"with its own keys, variables and approval mode ({status.approve})."
            )
            opened = p.Opened(opened.session, [p.Notice(said)], "")
        if request.choice != p.Choice() and self._state.status.writable:
            await self.send(p.Choose(request.choice))
        return opened

    async def _find_host(self, seconds: float) -> None:
        """Connect to the host, or become it. For a moment, one may have the lock and no socket."""
        session, deadline = self._session, time.monotonic() + seconds
        while True:
            with suppress(NoHostError):
                window = session.own_viewer.window
                self._remote = await Remote.connect(session.socket, self._hear, window=window)
                return None
            with suppress(BusyError):
                return await session.take_over()
            if time.monotonic() > deadline:
                raise not_listening()
            await asyncio.sleep(0.02)

    def _place(self) -> None:
        if not self._remote:
            self._standing_in = True
            self._session.attach(self._hear)
        self._placed.set()

    async def _follow(self) -> None:
        while remote := self._remote:
            await asyncio.wait([remote.reading])
            self._placed.clear()
            self._remote, problem = None, remote.fault
            try:
                await self._find_host(_HANDOVER_SECONDS)
            except HermesError as error:
                problem = f"{error} {_READ_ONLY}"
                with suppress(HermesError):
                    await self._session.history.reread()
            self._place()
            if problem:
                self._subscribers.tell(p.Notice(problem, "warning"))
        if self._session.history.writable:
            mode = self._state.status.approve
            self._subscribers.tell(
                p.Notice(
                    "The process that hosted this session has left it. It goes on here, with "
                    f"this one's keys, variables and approval mode ({mode})."
                )
            )
            await self._session.preload()

    def _hear(self, numbered: p.Numbered) -> None:
        match event := numbered.event:
            case p.Snapshot(state):
                self._state = state
                state.status = self._seen_from_here(state.status)
                self._subscribers.start_afresh(state)
            case p.StatusChanged(status):
                self._state.status = self._seen_from_here(status)
                self._subscribers.tell(p.StatusChanged(self._state.status))
            case p.TextReturned() if not self._subscribers:
                self._unheard.append(event)
            case p.Dropped(reason):
                self._subscribers.tell(p.Notice(reason, "error"))
            case _:
                self._state.apply(event)
                self._subscribers.tell(event)

    def _seen_from_here(self, status: p.Status) -> p.Status:
        if self._standing_in:
            return status
        self._session.cwd = named_folder(status.cwd) or self._session.cwd
        self._session.row.route = status.route
        return replace(status, elsewhere=True)

    def attach(self, listener: p.Listener) -> Callable[[], None]:
        detach = self._subscribers.add(listener, self._state, self._session.own_viewer)
        while self._unheard:
            self._subscribers.tell(self._unheard.pop(0))
        return detach

    async def _host(self, tried: Remote | None = None) -> Remote | None:
        """The connection to the host, or None if the stand-in is to answer."""
        while not self._placed.is_set() or (tried and self._remote is tried):
            await asyncio.sleep(0)  # `_follow` is about to see that it has ended.
            await self._placed.wait()
        return self._remote

    async def send(self, command: p.Command) -> None:
        remote = await self._host()
        if remote and isinstance(command, p.UseServers):
            if command.servers:
                self._subscribers.tell(p.Notice(_NO_SERVERS, "warning"))
            remote = None
        while remote:
            try:
                await remote.send(command)
                if not isinstance(command, p.SetApproval):  # That holds after a takeover too.
                    return
                break
            except HostLostError:
                if isinstance(command, p.Interrupt | p.Answer | p.Reply):  # Its run has gone too.
                    return
                raise
            except NoHostError:
                remote = await self._host(remote)
        await commands.send(self._session, command)

    async def request(
        self, request: p.Request[R], ask: Callable[[p.Request[R]], Awaitable[R]]
    ) -> R:
        """`ask` answers in this process."""
        if isinstance(request, p.GetMessages) and not self._session.history.writable:
            # From the store, since the stand-in's branch is not kept up to date.
            return await ask(cast(p.Request[R], replace(request, session="")))
        remote = await self._host() if for_the_host(request) else None
        while remote:
            try:
                return await remote.request(request)
            except NoHostError:
                remote = await self._host(remote)
        return await ask(request)

    async def leave(self) -> None:
        if self._following:
            await self._placed.wait()  # A takeover is never left half done.
            self._following.cancel()
            await asyncio.wait([self._following])
        remote, self._remote = self._remote, None
        self._placed.set()
        if remote:
            await remote.close()
        for text in self._unheard:
            self._session.pending.keep(text)
