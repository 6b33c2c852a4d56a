"""Running the model's calls. Every call passes the gate, and every call gets a result."""

import asyncio
import itertools
import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from sessions.errors import HermesError
from sessions.jsontext import Json, as_object, dumps
from sessions.messages import Message, Status, ToolCall

from ..config.secrets import REDACTED
from ..policy import looks
from ..policy.consent import Action
from ..policy.gate import DeniedError
from ..tools import bash, registry, suggestions
from ..tools.aliases import tool_named
from ..tools.coercion import is_open
from ..tools.files import FolderError, MissingFileError
from ..tools.mcp.connection import Connection
from ..tools.mending import mended
from ..tools.output import ToolError
from ..tools.tool import Call, Workspace, no_such_tool, refuse_unknown, usage
from .conversation import Conversation

_AT_ONCE = 8
UNWATCHED = ("read", "search", "edit", "think", "fetch")
"""The kinds of tool that change no file, or only through `checkpoint`."""


class Watcher(Protocol):
    """Records what calls change, so that it can be shown and taken back."""

    async def begin(self) -> None: ...

    async def end(self) -> None: ...

    async def write_failed(self, path: Path) -> None: ...


class _Job(Struct):
    call: ToolCall
    conversation: Conversation
    running: Call
    steps: list[str]
    status: Status = "success"

    def result(self, ending: str = "") -> Message:
        text = self.running.output.close()
        if ending:
            text = "\n".join(filter(None, (text.rstrip("\n"), ending)))
        return Message(
            "tool",
            text or "(no output)",
            tool_call_id=self.call.id,
            status=self.status,
            diff=self.running.diff,
            images=self.running.images,
            seen=self.running.seen,
            steps=tuple(self.steps),
            kind=registry.kind(self.call.name),
        )


def _parallel(job: _Job) -> bool:
    tool = registry.tools().get(job.call.name)
    return bool(tool and tool.parallel)


def _refuse_mark(raw: Json) -> None:
    if REDACTED in dumps(raw):
        raise ToolError(f"Not run: {REDACTED} stands for a secret that you were not shown.")


class Toolbox(Workspace, kw_only=True):
    watcher: Watcher
    refused: list[ToolCall] = []
    """The calls that were not allowed, a sub-agent's included."""

    def may_write_anywhere(self, action: Action) -> bool:
        if action.kind == "shell" and looks.changes_nothing(action.subject):
            return False
        return action.kind in ("shell", "other") and registry.kind(action.tool) not in UNWATCHED

    @asynccontextmanager
    async def _admitted(
        self, action: Action, preview: Callable[[], str] = str
    ) -> AsyncIterator[None]:
        """Pass the gate, and then record what the call changes."""
        await self.gate.admit(action, preview)
        watched = self.may_write_anywhere(action)
        try:
            if watched:
                await self.watcher.begin()
            yield
        except BaseException:
            for part in action.parts or [action]:
                if part.kind == "write":
                    await self.watcher.write_failed(Path(os.path.realpath(part.path)))
            raise
        finally:
            if watched:
                await self.watcher.end()

    def _job(self, call: ToolCall, conversation: Conversation) -> _Job:
        steps: list[str] = []

        def step(line: str) -> None:
            steps.append(line)
            conversation.subagent_step(call, line)

        running = Call(
            self,
            conversation.messages,
            self.capture(),
            partial(conversation.tool_output, call),
            step,
        )
        return _Job(call, conversation, running, steps)

    async def answer(
        self, conversation: Conversation, reply: Message, *, by_user: bool = False
    ) -> None:
        """Add a result for each call, in order. Reads and sub-agents run side by side."""
        calls = reply.tool_calls
        if not by_user:
            calls = tuple(mended(call, conversation.pin.tools) for call in calls)
        jobs = [self._job(call, conversation) for call in calls]
        tasks: list[asyncio.Task[Message]] = []
        slots = asyncio.Semaphore(_AT_ONCE)
        answered = 0

        async def limited(job: _Job) -> Message:
            async with slots:
                return await self._perform(job, reply.status == "truncated", by_user)

        try:
            await conversation.saved()  # So that after a crash, no call is run a second time.
            for parallel, group in itertools.groupby(jobs, _parallel):
                members = list(group)
                for batch in [members] if parallel else [[job] for job in members]:
                    tasks += (asyncio.ensure_future(limited(job)) for job in batch)
                    while answered < len(tasks):
                        conversation.add(await asyncio.shield(tasks[answered]))
                        answered += 1
        except asyncio.CancelledError as stop:
            for task in tasks:
                task.cancel()
            ended = await asyncio.gather(*tasks, return_exceptions=True)
            for job, outcome in itertools.zip_longest(jobs[answered:], ended[answered:]):
                job.status = "cancelled"
                conversation.add(
                    outcome
                    if isinstance(outcome, Message)
                    else job.result(str(stop) or "Cancelled by the user.")
                )
            raise

    async def perform(self, conversation: Conversation, call: ToolCall) -> Message:
        """One call, for an executor that owns its loop."""
        job = self._job(mended(call, conversation.pin.tools), conversation)
        return await self._perform(job, False, False)

    async def _perform(self, job: _Job, cut_off: bool, by_user: bool) -> Message:
        job.conversation.tool_started(self.secrets.scrubbed(job.call))
        try:
            if cut_off:
                raise ToolError(
                    "Not run: the reply was cut off by the token limit. Try a smaller call."
                )
            if by_user:
                command, folder = (as_object(job.call.arguments) or {})["command"], self.places.cwd
                await bash.run(command, folder, None, job.running, sandboxed=False)
            else:
                await self._dispatch(job)
        except Exception as error:  # Whatever goes wrong in a tool is the model's to deal with.
            job.status = "blocked" if isinstance(error, DeniedError) else "error"
            if job.status == "blocked":
                self.refused.append(self.secrets.scrubbed(job.call))
            plain = isinstance(error, ToolError | HermesError | OSError)
            if not plain:
                logging.getLogger(__name__).exception("A tool failed")
            said = self.capture()
            said.write(str(error) if plain else f"{type(error).__name__}: {error}")
            return job.result(said.close())
        return job.result()

    async def _dispatch(self, job: _Job) -> None:
        name = job.call.name
        offered = {tool["name"]: tool for tool in job.conversation.pin.tools}
        if tool_named(name, offered) != name:
            raise ToolError(f"Not run: {no_such_tool(name, offered)}")
        tool = registry.tools().get(name)
        if (raw := as_object(job.call.arguments)) is None:
            raise ToolError(
                "Not run: the arguments are not a valid JSON object. Close every string and "
                f'bracket, and write a quote in a string as \\". {usage(tool.schema() if tool else offered[name])}'
            )
        if not tool:
            await self._call_server(job, raw, offered[name].get("parameters") or {})
            return
        arguments = tool.parse(raw)
        action = tool.action(arguments, self.places)
        if action.kind == "shell":
            _refuse_mark(raw)
        action = replace(action, tool=name, arguments=raw, call_id=job.call.id)
        preview = partial(tool.preview, arguments, job.running) if tool.preview else str
        try:
            async with self._admitted(action, preview):
                await tool.run(arguments, job.running)
        except MissingFileError as error:
            meant = await asyncio.to_thread(suggestions.for_missing, error.path, self.gate)
            missing = f"{self.places.shown(error.path)} does not exist."
            raise ToolError(f"{missing} {meant or error.advice}".strip()) from None
        except FolderError as error:
            files = await asyncio.to_thread(suggestions.for_folder, error.path, self.gate)
            folder = f"{self.places.shown(error.path)} is a folder."
            raise ToolError(f"Not run: {folder} Call again with a file as `path`{files}.") from None

    async def _call_server(self, job: _Job, raw: Json, schema: Json) -> None:
        name = job.call.name
        _refuse_mark(raw)
        # Most servers drop an argument that they do not know, and report success.
        if not is_open(schema):
            refuse_unknown(name, raw, list(schema["properties"]))
        action = Action("other", job.call.arguments, tool=name, arguments=raw, call_id=job.call.id)
        async with self._admitted(action):
            result = await self._server_of(name, job.conversation).call(name, raw)
            job.running.images = result.images
            if result.failed:
                raise ToolError(result.text)
            job.running.output.write(result.text)

    def _server_of(self, tool: str, conversation: Conversation) -> Connection:
        owner = next(
            (name for name, (_, tools) in conversation.pin.servers.items() if tool in tools), ""
        )
        for server in self.servers:
            if server.name == owner:
                return server
        raise ToolError("This tool's MCP server is no longer configured.")
