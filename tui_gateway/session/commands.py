"""What a live session does for each command."""

from contextlib import suppress
from typing import assert_never

from sessions.errors import HermesError, InputError

from .. import protocol as p
from ..base.paths import folder_name, working_folder
from ..providers.identity import Recovered, recover
from .live import LiveSession, require_sandbox
from .subscribers import Viewer

_NEW_PREFIX = (p.Rewind, p.Redo, p.Checkout, p.Compact, p.MoveTo, p.Reload)


async def send(session: LiveSession, command: p.Command, guest: Viewer | None = None) -> None:
    """Raises HermesError for what it refuses. Commands take turns, but these never wait."""
    viewer = guest or session.own_viewer
    if viewer.window and not isinstance(command, p.Answer | p.Reply):
        session.typist = viewer
    match command:
        case p.Interrupt():
            session.runs.interrupt(command)
            session.stop_warm_up(outdated=False)
        case p.Answer():
            session.approvals.answer(command)
        case p.Reply():
            if session.tools.questions:
                session.tools.questions.reply(command)
        case p.TryNow():
            if session.try_now:
                session.try_now.set()
        case p.MoveToBackground():
            session.tools.jobs.move_to_background()
        case p.Typing():
            with suppress(HermesError):  # The run will meet it again, and tell.
                await _get_head_start(session)
            session.runs.wake_if_due()
        case _:
            try:
                async with session.runs.turns:
                    route = session.row.route
                    await _obey(session, command)
                    if isinstance(command, _NEW_PREFIX) or session.row.route != route:
                        session.stop_warm_up(outdated=True)
            finally:
                session.announce()
                session.runs.wake_if_due()


async def _obey(session: LiveSession, command: p.Command) -> None:
    match command:
        case p.Prompt() if not (command.text.strip() or command.attached or command.images):
            pass
        case p.Prompt() if session.runs.running:
            session.pending.add(command)
            session.wakes.look_again()
        case p.Prompt():
            await _idle(session)
            session.runs.start(lambda run: run.prompt(command), command)
        case p.RunShell(line):
            await _idle(session)
            session.runs.start(lambda run: run.shell(line), p.Prompt(f"!{line}"))
        case p.Compact(focus):
            await _idle(session)
            session.runs.start(lambda run: run.compact(focus))
        case p.Retry():
            await _idle(session)
            await (await session.load_runner()).back_to_last_prompt(
                isinstance(session.recovery, Recovered), session.config(), session.cwd
            )
            session.runs.start(lambda run: run.answer())
        case p.Continue():
            await _idle(session)
            await (await session.load_runner()).require_unfinished()
            session.runs.start(lambda run: run.carry_on())
        case p.Choose(choice):
            await session.claim()
            if notice := await session.resolve(choice, session.files.load()):
                session.emit(p.Notice(notice))
        case p.SetApproval(mode):
            await require_sandbox(mode, session.files.env)
            session.approvals.consent.mode = mode
        case p.Rewind():
            await _idle(session)
            await (await session.load_runner()).rewind(command, session.config(), session.cwd)
        case p.Redo():
            await _idle(session)
            await (await session.load_runner()).redo(session.config(), session.cwd)
        case p.Review(focus):
            await _idle(session)
            session.runs.start(lambda run: run.review(focus))
        case p.Checkout(entry):
            await _idle(session)
            await session.history.move(entry)
            session.emit(p.BranchChanged(*session.history.tail()))
        case p.Rename(title):
            await session.history.store.write(lambda store: store.rename(session.row, title))
        case p.MoveTo(folder):
            await _idle(session)
            target = working_folder(folder, session.cwd)
            await session.history.update(cwd=folder_name(target))
            session.cwd = target
            session.approvals.forget()
        case p.Reload():
            await _idle(session)
            (await session.load_runner()).reload_servers()
        case p.UseServers(servers):
            session.extra_servers = servers
        case p.StopJob(number):
            job = session.tools.jobs.get(number)
            job.wakes = False
            await job.stop()
        case (
            p.Interrupt() | p.Answer() | p.Reply() | p.TryNow() | p.MoveToBackground() | p.Typing()
        ):
            pass
        case _:
            assert_never(command)


async def _get_head_start(session: LiveSession) -> None:
    """A prompt may come meanwhile, so nothing slow is done in turn."""
    history, runs = session.history, session.runs
    await history.load()
    runner = await session.load_runner()
    async with runs.turns:
        if history.writable and history.messages and not (runs.running or runs.closed):
            config = session.config()
            found = recover(session.row.route, p.Choice(), config)
            if isinstance(found, Recovered):
                runner.get_head_start(config, found, session.cwd, session.report, session.announce)


async def _idle(session: LiveSession) -> None:
    if session.runs.running:
        raise InputError("A run is under way. Wait for it, or interrupt it first.")
    await session.claim()
