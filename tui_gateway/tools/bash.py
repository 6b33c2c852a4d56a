"""Running a command away from the terminal, in the foreground or as a background job."""

import asyncio
import logging
from pathlib import Path

from sessions.errors import HermesError

from ..policy import launch
from .jobs import Job
from .output import ToolError
from .tool import Call

# Nothing may wait for a pager, an editor or a password.
_UNATTENDED = {
    "TERM": "dumb",
    **dict.fromkeys(("PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER", "AWS_PAGER"), "cat"),
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_SEQUENCE_EDITOR", "SUDO_ASKPASS"), "false"),
    "GIT_EDITOR": "true",  # A merge or a rebase keeps its message, and a commit without one fails.
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GPG_TTY": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "GH_PROMPT_DISABLED": "1",
    "PIP_NO_INPUT": "1",
    "DEBIAN_FRONTEND": "noninteractive",
}
_BLOCKED_SECONDS = 1
"""A job that the sandbox blocks usually fails within this time."""
_GRACE_SECONDS = 1
_MAX_JOBS = 16


async def run(
    command: str, folder: Path, seconds: float | None, call: Call,
    *, sandboxed: bool, background: bool = False,
) -> None:  # fmt: skip
    """Raises ToolError if it fails. A timeout or an interrupt ends its whole process tree."""
    workspace = call.workspace
    jobs = workspace.session.jobs
    if background and len(jobs.running()) >= _MAX_JOBS:
        raise ToolError(f"Not run: {_MAX_JOBS} jobs are running. Stop one first.")
    job = Job(command, folder, workspace.secrets, sandboxed=sandboxed)
    job.limited = seconds is not None
    job.wakes = not call.id_as("shell").startswith("user_")
    job.task = asyncio.ensure_future(_perform(job, command, seconds, call, background))
    if background:
        await _until(job, job.started)
        if job.child:
            jobs.add(job)
        if job.sandboxed:
            await asyncio.wait([job.task], timeout=_BLOCKED_SECONDS)
    else:
        jobs.foreground.append(job)
        try:
            await _until(job, job.in_background)
        finally:
            jobs.foreground.remove(job)
    if job.number and not (background and job.sandboxed and job.exit_code):
        call.output.write(_in_background(job, moved=not background, stays_open=jobs.stays_open))
        return
    if background:
        await asyncio.wait([job.task])
        call.output.write(job.read())
    if job.sandboxed and job.exit_code and await _may_run_outside(job, command, call):
        again = f"{job.failure} That was in the sandbox. Run again outside it:\n"
        call.on_output(call.output.write(again))
        await run(command, folder, seconds, call, sandboxed=False, background=background)
    elif job.failure:
        raise ToolError(job.failure)


async def _may_run_outside(job: Job, command: str, call: Call) -> bool:
    try:
        return await launch.may_run_outside(call.workspace.gate, command, job.folder, job.log)
    except HermesError:
        call.output.write(job.failure)
        raise


def _in_background(job: Job, *, moved: bool, stays_open: bool) -> str:
    text = f"Started as job {job.number}."
    if moved:
        text = f"\nThe user moved this to the background, where it goes on as job {job.number}."
    if stays_open or job.limited:
        return f"{text} You will be told when it ends, so do not poll it."
    return f"{text} Your final answer stops it. If you need its result, wait for it with `job`."


async def _until(job: Job, event: asyncio.Event) -> None:
    """Wait for `event`, or for the command's end. An interrupt stops it, unless it is a job."""
    waiting = asyncio.ensure_future(event.wait())
    try:
        await asyncio.wait([waiting, job.task], return_when="FIRST_COMPLETED")
    except asyncio.CancelledError:
        if not job.number:
            await job.stop()
        raise
    finally:
        waiting.cancel()


async def _perform(
    job: Job, command: str, seconds: float | None, call: Call, background: bool
) -> None:
    def time_out() -> None:
        if job.limited and job.exit_code is None and not job.task.cancelling():
            job.problem = f"Timed out after {seconds:g} s."
            job.task.cancel()

    timer = asyncio.get_running_loop().call_later(seconds, time_out) if seconds else None
    try:
        await _execute(job, command, call, background)
    except asyncio.CancelledError:
        pass  # Its traceback would keep the whole run in memory, for as long as the job is listed.
    except (OSError, ValueError, HermesError) as error:
        job.problem = str(error)
    except Exception as error:  # A job has no caller to raise it to.
        logging.getLogger(__name__).exception("A command failed")
        job.problem = f"{type(error).__name__}: {error}"
    finally:
        job.write("", last=True)
        if timer:
            timer.cancel()


async def _execute(job: Job, command: str, call: Call, background: bool) -> None:
    workspace, folder = call.workspace, job.folder
    gate, children, env = workspace.gate, workspace.children, workspace.secrets.child_env
    prepared = launch.prepared(gate, children, env, command, folder, sandboxed=job.sandboxed)
    async with prepared as how:
        # The user may have let it outside, and then its input must not count as confined.
        job.sandboxed = job.sandboxed and how.argv[1:] != ["-c", command]
        env = {**how.env, **_UNATTENDED, "PWD": str(folder)}
        if background:  # Or a Python server's output would come only when it ends.
            env["PYTHONUNBUFFERED"] = "1"
        job.child = child = await children.start(how.argv, folder, env, takes_input=background)
        job.started.set()
        try:
            async for text in child.output():
                job.write(text)
                if not (background or job.number):
                    call.on_output(call.output.write(text))
            job.exit_code = await child.wait()
        except BaseException:
            await child.kill(grace=_GRACE_SECONDS if job.number else 0)
            raise
        finally:
            child.close_input()
