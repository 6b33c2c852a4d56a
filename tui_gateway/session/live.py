"""An open session: it takes commands, keeps to one run at a time, and emits events."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sessions.errors import BusyError, HermesError, InputError
from sessions.locks import socket_path
from sessions.store import Session

from .. import protocol as p
from ..base.branch import git_branch
from ..base.paths import folder_name
from ..base.provider import EFFORTS
from ..config.crashes import report
from ..config.files import ConfigFiles
from ..config.overrides import overridden
from ..config.schema import Config
from ..providers.backends import Backends
from ..providers.identity import Recovered, Undecided, choice_for, recover
from ..tools.checklist import Checklist
from ..tools.mcp.hub import Hub
from ..tools.session_tools import SessionTools
from .approvals import Approvals
from .history import History
from .pending import Pending
from .runs import Runs
from .subscribers import Subscribers, Viewer
from .wakes import Wakes

if TYPE_CHECKING:
    from ..config.secrets import Secrets
    from ..executors.memo import Memo
    from .run import Run
    from .runner import Runner

READ_ONLY = "This session is open elsewhere, so it is read-only here. /fork makes a copy."
_FREQUENT = (p.Delta, p.CallStreaming, p.ToolOutput, p.SubagentStep)
_ASKING = (p.ApprovalNeeded, p.ApprovalSettled, p.QuestionAsked, p.QuestionSettled)


async def require_sandbox(mode: p.Approve, env: Mapping[str, str]) -> None:
    if mode == "sandbox":
        from ..policy import sandbox

        await asyncio.to_thread(sandbox.require, env)


class LiveSession:
    def __init__(
        self, history: History, cwd: Path, approve: p.Approve,
        files: ConfigFiles, backends: Backends, mcp: Hub, *, attended: bool, in_window: bool,
        patient: bool, overrides: p.Overrides,
    ) -> None:  # fmt: skip
        self.history, self.cwd = history, cwd
        self.recovery: Recovered | Undecided = Undecided("No provider has been chosen yet.")
        self.files, self._backends, self._mcp = files, backends, mcp
        self.own_viewer = self.typist = Viewer(in_window)
        """The typist is the window that was used last, and so gets the text that comes back."""
        self.listen: Callable[[Path], None] = lambda _: None
        """Called with its socket's path, whenever it is both stored and hosted here."""
        self._subscribers = Subscribers(self.report)
        self._secrets: tuple[Config, Secrets] | None = None
        self.approvals = Approvals(approve, files, self.emit, attended=attended)
        self._last_config: Config
        self.pending = Pending(history, lambda: self._last_config, self.emit, on_disk=in_window)
        self._overrides, self._checklist = overrides, Checklist()
        self.tools = SessionTools(self.emit, self._jobs_changed, attended=attended)
        self.wakes = Wakes(history, self.tools.jobs, self.pending, self.emit, lambda: self.secrets)
        self.extra_servers: dict[str, p.McpServer] = {}
        self.try_now = asyncio.Event() if patient else None
        self.runs = Runs(
            history, self.pending, self.wakes, self.emit, self._new_run, self.report,
            lambda: self.secrets,
        )  # fmt: skip
        self._runner: Runner | None = None
        self._memo: Memo | None = None
        self._model_hint = history.session.route.model
        self._announced: p.Status | None = None

    @property
    def row(self) -> Session:
        return self.history.session

    @property
    def socket(self) -> Path:
        return socket_path(self.files.paths.store.parent / "locks", self.row.key)

    @property
    def secrets(self) -> "Secrets":
        from ..config.secrets import Secrets  # Start-up does without it.

        if not self._secrets or self._secrets[0] is not self._last_config:
            self._secrets = self._last_config, Secrets(self._last_config)
        return self._secrets[1]

    @property
    def memo(self) -> "Memo":
        from ..executors.memo import Memo  # Start-up does without it.

        self._memo = self._memo or Memo()
        return self._memo

    def report(self, error: Exception) -> str:
        return report(error, self.files)

    def status(self) -> p.Status:
        row, recovery = self.row, self.recovery
        provider = recovery.provider if isinstance(recovery, Recovered) else None
        return p.Status(
            id=row.id,
            stored=bool(row.key),
            title=row.title,
            cwd=folder_name(self.cwd),
            own_folder=row.cwd,
            route=row.route,
            choice=choice_for(row.route, provider, self._last_config) if provider else None,
            undecided=None if isinstance(recovery, Recovered) else recovery.question,
            approve=self.approvals.consent.mode,
            writable=self.history.writable,
            usage=row.usage,
            queue=tuple(prompt.text for prompt in self.pending.queue),
            interrupted=self.history.state == "interrupted",
            branch=git_branch(self.cwd),
            jobs=self.tools.jobs.listed(),
            todos=self._checklist.of(self.history.known()),
        )

    def attach(self, listener: p.Listener, guest: Viewer | None = None) -> Callable[[], None]:
        if guest:
            self.pending.keep_on_disk()
        self.announce()
        state = p.State(self.status(), *self.history.tail())
        return self._subscribers.add(listener, state, guest or self.own_viewer)

    def lose_window(self) -> None:
        self.own_viewer.window = False
        self.pending.keep_on_disk()
        self.wakes.lose_window()
        self.runs.wake_if_due()

    def _jobs_changed(self) -> None:
        self.announce()
        self.wakes.look_again()
        self.runs.wake_if_due()

    def emit(self, event: p.Event) -> None:
        if not isinstance(event, _FREQUENT):
            added = isinstance(event, p.MessageAdded) and event.message.role != "system"
            if added and self.pending.starting:
                self.pending.started()
            self.announce()
        if isinstance(event, p.TextReturned):
            if not self._subscribers.windows():
                self.pending.keep(event)
            self._subscribers.tell_one(event, self.typist, self.own_viewer)
        else:
            self._subscribers.tell(event)
        if isinstance(event, _ASKING) and self.runs.running:
            self.history.set_state("waiting" if self._subscribers.progress.asking else "running")

    def announce(self) -> None:
        if (status := self.status()) != self._announced:
            self._announced = status
            if status.stored and status.writable:
                self.listen(self.socket)
            self._subscribers.tell(p.StatusChanged(status))

    def config(self) -> Config:
        from ..tools.mcp.project import with_accepted  # Start-up does without it.

        config = overridden(self.files.load(), self._overrides)
        config = replace(config, mcp_servers=config.mcp_servers | self.extra_servers)
        return with_accepted(config, self.cwd)

    async def resolve(self, choice: p.Choice, config: Config) -> str:
        """Settle the route against `config`, save it, and return what the user should be told."""
        if choice.reasoning not in ("", "default", *EFFORTS):
            raise InputError(f"The reasoning effort is one of: default, {', '.join(EFFORTS)}.")
        row, before, self._last_config = self.row, self.recovery, config
        recovery = recover(row.route if row.key or row.route.provider else None, choice, config)
        if (
            isinstance(recovery, Recovered)
            and recovery.route != row.route
            and self.history.writable
        ):
            await self.history.update(route=recovery.route)
        self.recovery = recovery
        return recovery.notice if isinstance(recovery, Recovered) and recovery != before else ""

    async def claim(self) -> None:
        """A session that was open elsewhere may be free by now."""
        if not self.history.writable:
            try:
                await self.history.claim()
            except BusyError:
                raise BusyError(READ_ONLY) from None
            self.emit(p.BranchChanged(*self.history.tail()))
            await self._recover(self.own_viewer)

    async def take_over(self) -> None:
        """Become the host, now that the last one has gone. Raises BusyError if another is first."""
        await self.history.claim(patience=0)
        with suppress(HermesError):  # The next run will meet it again, and tell.
            await self.resolve(p.Choice(), self.files.load())
        self.announce()

    async def _recover(self, viewer: Viewer) -> None:
        if viewer.window:
            if not self.pending.queue:
                self.typist = viewer
            await self.pending.recover()

    async def load_runner(self) -> "Runner":
        """The agent's modules are slow to load, and the first frame does without them."""
        if not self._runner:
            await asyncio.to_thread(import_module, ".runner", __package__)
            from .runner import Runner

            self._runner = self._runner or Runner(
                self.history,
                self.files.paths,
                self._backends,
                self._mcp,
                self.emit,
                self._model_hint,
                self.try_now,
                self.tools,
                self.memo,
            )
        return self._runner

    async def preload(self, guest: Viewer | None = None) -> None:
        with suppress(HermesError):  # The first run will meet it again, and tell.
            await self._recover(guest or self.own_viewer)
        if guest:
            return
        with suppress(HermesError):
            await self.history.load()
            self.announce()  # The checklist may be further back than the first frame's messages.
            runner, config = await self.load_runner(), self.config()
            if isinstance(self.recovery, Recovered):
                await runner.load_sdk(self.recovery.provider, config)
            if not self.runs.closed:
                runner.start_servers(config, self.cwd)

    def stop_warm_up(self, *, outdated: bool) -> None:
        """`outdated` is for when the next request will not start as the last one did."""
        if self._runner:
            self._runner.warm_up.cancel(outdated=outdated)

    async def _new_run(self) -> "Run":
        runner, config = await self.load_runner(), self.config()
        await require_sandbox(self.approvals.consent.mode, config.env)
        await self.history.load()
        if notice := await self.resolve(p.Choice(), config):
            self.emit(p.Notice(notice))
        if isinstance(recovery := self.recovery, Undecided):
            self.emit(p.ChoiceNeeded(recovery.question))
            raise recovery.error()
        return runner.new_run(config, recovery, self.cwd, self.approvals.consent, self._steering)

    def _steering(self) -> Iterator[p.Prompt]:
        self.wakes.tell()
        yield from self.pending.steering()
        self.announce()

    async def close(self) -> None:
        self.runs.closed = True
        self.stop_warm_up(outdated=False)
        async with self.runs.turns:
            self.runs.interrupt(p.Interrupt("closed"))
            await self.runs.settled()
            await self.tools.jobs.stop_all()
            if self._runner:
                await self._runner.close()
            await self.approvals.close()
            await self.history.close()
            if self._memo:
                self._memo.clear()
            self._subscribers.clear()
