"""What a session's runs have in common. This module brings in the whole agent."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sessions.errors import HermesError, InputError
from sessions.messages import unfinished

from .. import protocol as p
from ..base.paths import Paths
from ..base.provider import Provider
from ..config.keys import key_in_use
from ..config.schema import Config
from ..config.secrets import Secrets
from ..executors.chain import Target
from ..executors.memo import Memo
from ..executors.warm_up import may_warm
from ..policy.consent import Consent
from ..providers.backends import Backends
from ..providers.identity import Recovered
from ..tools import registry
from ..tools.mcp import project
from ..tools.mcp.connection import Connection
from ..tools.mcp.hub import Hub
from ..tools.session_tools import SessionTools
from ..wire.pacing import is_large
from ..wire.transport import WIRES
from .head_start import HeadStart
from .history import History
from .parts import SessionParts
from .rewind import position_to_retry, redo, rewind
from .run import Run

if TYPE_CHECKING:
    from ..tools.mcp.sign_in import SignIn

registry.tools()  # Loaded here, off the event loop.


class Runner:
    def __init__(
        self,
        history: History,
        paths: Paths,
        backends: Backends,
        mcp: Hub,
        emit: p.Emit,
        model_hint: str,
        try_now: asyncio.Event | None,
        tools: SessionTools,
        memo: Memo,
    ) -> None:
        self._history, self._backends, self._mcp, self._emit = history, backends, mcp, emit
        self.sign_in: SignIn | None = None
        """The latest sign-in to an MCP server."""
        self._parts = SessionParts(
            history=history,
            paths=paths,
            backends=backends,
            emit=emit,
            model_hint=model_hint,
            try_now=try_now,
            tools=tools,
            memo=memo,
        )
        self._encoding: asyncio.Task[None] | None = None
        self.warm_up = self._parts.executors.warm_up

    def new_run(
        self,
        config: Config,
        recovered: Recovered,
        cwd: Path,
        consent: Consent,
        steering: Callable[[], Iterable[p.Prompt]],
    ) -> Run:
        self.warm_up.cancel_unless_sent()
        return Run(
            self._parts,
            config=config,
            target=Target(recovered.route, recovered.provider),
            cwd=cwd,
            consent=consent,
            connections=self.start_servers(config, cwd),
            steering=steering,
        )

    def get_head_start(
        self, config: Config, recovered: Recovered, cwd: Path,
        report: Callable[[Exception], str], announce: Callable[[], None],
    ) -> None:  # fmt: skip
        target = Target(recovered.route, recovered.provider)

        async def work(step: Callable[[HeadStart], Awaitable[None]]) -> None:
            try:
                servers = self._mcp.connect(self, config, cwd)
                await step(HeadStart(self._parts, config, target, cwd, servers))
            except HermesError:
                pass  # The real request will meet it again, and tell.
            except Exception as error:
                report(error)
            announce()  # Its usage may have been counted.

        if target.route != self.warm_up.read_by and may_warm(target):
            self.warm_up.start(target.route, work(HeadStart.warm_server))
        messages, busy = self._history.messages, self._encoding and not self._encoding.done()
        unread = not self._parts.memo.was_sent(messages) and is_large(messages)
        if unread and not busy and target.route.api_mode in WIRES:
            self._encoding = asyncio.create_task(work(HeadStart.encode_history), name="encode")

    async def load_sdk(self, provider: Provider, config: Config) -> None:
        if provider.api_mode != "copilot":
            key = key_in_use(provider, config, self._backends.facts)
            await self._backends.transport.client(provider, key)

    def start_servers(self, config: Config, cwd: Path) -> list[Connection]:
        connections = self._mcp.connect(self, config, cwd)
        for connection in connections:
            connection.report = self._warn
        for notice in project.notices(config, cwd):
            if notice not in self._parts.warnings_given:
                self._warn(notice)
        return connections

    def _warn(self, problem: str) -> None:
        self._parts.warnings_given.add(problem)
        self._emit(p.Notice(problem, "warning"))

    def reload_servers(self) -> None:
        self._parts.reload_tools = True
        self._mcp.reload(self)

    async def back_to_last_prompt(self, has_route: bool, config: Config, cwd: Path) -> None:
        """Without a route the run will only ask for one, so the old answer stays."""
        history = self._history
        await history.load()
        position = position_to_retry(history)
        if has_route:
            command = p.Rewind(position)
            await rewind(history, command, Secrets(config), cwd, self._emit, retry=True)

    async def require_unfinished(self) -> None:
        await self._history.load()
        if not unfinished(self._history.messages):
            raise InputError("The last run ended with an answer, so there is nothing to pick up.")

    async def rewind(self, command: p.Rewind, config: Config, cwd: Path) -> None:
        await rewind(self._history, command, Secrets(config), cwd, self._emit)

    async def redo(self, config: Config, cwd: Path) -> None:
        await redo(self._history, Secrets(config), cwd, self._emit)

    async def close(self) -> None:
        if self.sign_in:
            self.sign_in.close()
        if self._encoding:
            self._encoding.cancel()
            await asyncio.wait([self._encoding])
        with suppress(HermesError):
            await self._parts.executors.close()
        for connection in self._mcp.release(self):
            if connection.report == self._warn:  # Or it would keep this session in memory.
                connection.report = lambda _: None
