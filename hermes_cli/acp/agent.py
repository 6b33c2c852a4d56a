"""The ACP agent: each request becomes a command to the session server."""

import asyncio
import os
from collections.abc import Coroutine, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import acp
from acp import RequestError, schema

from sessions.errors import ChoiceError, HermesError, InputError
from sessions.messages import Message
from tui_gateway import protocol as p
from tui_gateway.base.paths import folder_name
from tui_gateway.client.interface import Client
from tui_gateway.protocol.custom_commands import CustomCommand, ListCommands
from tui_gateway.protocol.library import ListSessions
from tui_gateway.protocol.providers import ListProviders
from tui_gateway.protocol.reports import Measure

from .. import __version__
from . import commands, inputs, setup
from .failures import FAILED, NOT_FOUND, guarded
from .options import Options, command_for, modes
from .relay import Relay
from .session import OpenSession
from .updates import figures

_PAGE = 100


class EditorConnection:
    """What ACP calls the agent. Its public methods are that protocol's, apart from `interrupt`."""

    def __init__(self, client: Client, choice: p.Choice, approve: p.Approve | None) -> None:
        self.client, self._choice, self._approve = client, choice, approve
        self._open: dict[str, OpenSession] = {}
        """By the name that the editor used, which may be a title or the start of an id."""
        self._opening = asyncio.Lock()
        self._options = Options(client)
        self._tasks: set[asyncio.Task[None]] = set()
        self._relays: dict[OpenSession, Relay] = {}
        self._has_forms = False
        self._offered: dict[str, list[CustomCommand]] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    def _in_background(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._tasks.discard)

    @guarded
    async def initialize(
        self,
        protocol_version: int,
        client_capabilities: schema.ClientCapabilities | None = None,
        **_: Any,
    ) -> schema.InitializeResponse:
        editor = client_capabilities or schema.ClientCapabilities()
        self._has_forms = bool(editor.elicitation and editor.elicitation.form)
        return schema.InitializeResponse(
            auth_methods=setup.methods(editor),
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="hermes-tui", version=__version__),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    resume=schema.SessionResumeCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
        )

    @guarded
    async def authenticate(self, method_id: str, **_: Any) -> schema.AuthenticateResponse:
        if method_id != setup.METHOD:
            raise InputError(f"There is no authentication method {method_id!r}.")
        await self._require_setup()
        return schema.AuthenticateResponse()

    async def _require_setup(self) -> None:
        by_flags = self._choice.provider or self._choice.base_url
        if not (by_flags or setup.is_done(await self.client.request(ListProviders()))):
            raise setup.required()

    async def _open_session(self, cwd: str, ref: str | None) -> OpenSession:
        if ref == "":
            raise InputError("The session's id is empty.")
        # Flags choose for new sessions; one that is loaded keeps its own route.
        choice = p.Choice() if ref else self._choice
        request = p.Open(cwd=cwd, ref=ref or "", choice=choice, approve=self._approve, attach=True)
        opened = await self.client.request(request)
        same = (session for session in self._open.values() if session.id == opened.session)
        return next(same, None) or OpenSession(self.client, opened)

    async def _start(
        self, cwd: str, ref: str | None, servers: list[Any] | None
    ) -> tuple[OpenSession, list[Any]]:
        """The session, and its config options."""
        folder = inputs.folder(cwd)
        async with self._opening:
            session = self._open.get(ref or "") or await self._open_session(folder, ref)
            await session.attach()
            self._open[ref or session.id] = session
        await self.client.send(session.id, p.UseServers(inputs.servers(servers)))
        self._in_background(self._preload(session))
        return session, await self._options.of(session.state.status)

    async def _preload(self, session: OpenSession) -> None:
        with suppress(HermesError):  # It has been closed already.
            await self.client.request(p.Preload(session.id))

    async def _offer_commands(self, name: str, session: OpenSession) -> None:
        """Editors want this after the answer that opens the session, so it is not waited for."""
        with suppress(HermesError, RequestError, ConnectionError):
            found = (await self.client.request(ListCommands(session.id))).commands
            if found != self._offered.get(name):
                self._offered[name] = found
                await self._editor.session_update(name, commands.available(found))

    async def _watch(
        self, name: str, session: OpenSession, history: Iterable[Message] = ()
    ) -> None:
        await self._relay(name, session).watch(history)
        self._offered.pop(name, None)
        self._in_background(self._offer_commands(name, session))

    def _relay(self, name: str, session: OpenSession) -> Relay:
        if session not in self._relays:
            self._relays[session] = Relay(
                self._editor, name, session, self._options, has_forms=self._has_forms
            )
        self._relays[session].name = name
        return self._relays[session]

    def _opened(self, session_id: str) -> OpenSession:
        if session_id not in self._open:
            raise RequestError(NOT_FOUND, f"Session {session_id} is not open. Load it first.")
        return self._open[session_id]

    @guarded
    async def new_session(
        self, cwd: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        session, options = await self._start(cwd, None, mcp_servers)
        status = session.state.status
        if status.undecided or setup.lacks_key(status, await self.client.request(ListProviders())):
            try:
                await self._require_setup()
            except RequestError:
                await self.close_session(session.id)
                raise
        await self._watch(session.id, session)
        return schema.NewSessionResponse(
            session_id=session.id, config_options=options, modes=modes(session.state.status)
        )

    @guarded
    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.LoadSessionResponse:
        session, options = await self._start(cwd, session_id, mcp_servers)
        messages = await session.messages()
        await self._watch(session_id, session, messages)
        return schema.LoadSessionResponse(config_options=options, modes=modes(session.state.status))

    @guarded
    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        session, options = await self._start(cwd, session_id, mcp_servers)
        await self._watch(session_id, session)
        return schema.ResumeSessionResponse(
            config_options=options, modes=modes(session.state.status)
        )

    @guarded
    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        if cursor and not (cursor.isdecimal() and len(cursor) < 10):
            raise InputError(f"{cursor!r} is not a cursor that was given out.")
        start, folder = int(cursor or 0), folder_name(os.path.realpath(cwd)) if cwd else ""
        rows = (await self.client.request(ListSessions(start + _PAGE + 1, folder)))[start:]
        sessions = [
            schema.SessionInfo(
                session_id=row.id,
                cwd=row.cwd or "/",
                title=row.title,
                updated_at=datetime.fromtimestamp(row.updated_at, UTC).isoformat(),
            )
            for row in rows[:_PAGE]
        ]
        return schema.ListSessionsResponse(
            sessions=sessions, next_cursor=str(start + _PAGE) if rows[_PAGE:] else None
        )

    @guarded
    async def close_session(self, session_id: str, **_: Any) -> schema.CloseSessionResponse:
        session = self._opened(session_id)
        self._open = {name: other for name, other in self._open.items() if other is not session}
        if relay := self._relays.pop(session, None):
            relay.stop()
        await self.client.request(p.Close(session.id))
        return schema.CloseSessionResponse()

    @guarded
    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        session = self._opened(session_id)
        await session.attach()
        await self.client.send(session.id, command_for(config_id, str(value)))
        options = await self._options.of(session.state.status)
        return schema.SetSessionConfigOptionResponse(config_options=options)

    @guarded
    async def set_session_mode(
        self, mode_id: str, session_id: str, **_: Any
    ) -> schema.SetSessionModeResponse:
        await self.set_config_option("approve", session_id, mode_id)
        return schema.SetSessionModeResponse()

    @guarded
    async def cancel(self, session_id: str, **_: Any) -> None:
        if session := self._open.get(session_id):
            await session.send_if_open(p.Interrupt())

    async def interrupt(self, interrupt: p.Interrupt) -> None:
        for session in list(self._open.values()):
            if not session.state.status.elsewhere:
                await session.send_if_open(interrupt)

    @guarded
    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        session = self._opened(session_id)
        relay = self._relay(session_id, session)
        async with session.turn(inputs.prompt(prompt)) as events:
            if events is None:
                return schema.PromptResponse(stop_reason="end_turn")
            ended = await relay.turn(events)
        await self._offer_commands(session_id, session)
        if ended.status == "ok":
            with suppress(HermesError):  # The answer stands, even if the config has broken since.
                gauges = await self.client.request(Measure(session.id))
                await relay.tell(figures(session.state.status, gauges))
        if ended.out_of_steps:
            return schema.PromptResponse(stop_reason="max_turn_requests")
        if ended.status == "interrupted":
            return schema.PromptResponse(stop_reason="cancelled")
        last = session.state.messages[-1:]
        if ended.incomplete and last and last[0].status == "truncated":
            return schema.PromptResponse(stop_reason="max_tokens")
        if ended.status == "error":
            if ended.exit_code == ChoiceError.exit_code:
                raise setup.required(ended.error)
            if ended.exit_code == InputError.exit_code and setup.lacks_key(
                session.state.status, await self.client.request(ListProviders())
            ):
                raise setup.required(ended.error)
            raise RequestError(FAILED, ended.error)
        return schema.PromptResponse(stop_reason="end_turn")
