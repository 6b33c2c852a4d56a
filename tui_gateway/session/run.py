"""One run of a session: a prompt and its answer, or other work that the user asked for."""

import asyncio
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from sessions.errors import InputError
from sessions.jsontext import dumps
from sessions.messages import Message, ToolCall, interrupted_result, open_calls
from sessions.text import counted

from .. import protocol as p
from ..config.keys import keys_of
from ..config.schema import Config
from ..executors.chain import Chain, Target
from ..executors.conversation import system_note
from ..executors.outage import Waiter
from ..executors.steps import StepLoop
from ..policy import modes
from ..policy.consent import Consent
from ..policy.gate import DeniedError
from ..prompt import custom_commands, user_message
from ..prompt.cut_short import cut_short_note
from ..tools import registry
from ..tools.definitions import Definition
from ..tools.mcp.connection import Connection
from . import review, shell_lines
from .parts import RunParts, SessionParts
from .pinning import settle_pin, stored_pin
from .recorder import Recorder
from .rewind import untold
from .undo import diffs

_IMPATIENT_SECONDS = 0.4


class Run:
    def __init__(
        self,
        parts: SessionParts,
        *,
        config: Config,
        target: Target,
        cwd: Path,
        consent: Consent,
        connections: Sequence[Connection],
        steering: Callable[[], Iterable[p.Prompt]],
    ) -> None:
        self.route, self.text = target.route, ""
        self.unsent: p.Prompt | None = None
        """The prompt, if it did not go into the history after all."""
        self._answered = False
        self._parts, self._history, self._emit = parts, parts.history, parts.emit
        self._config, self._target = config, target
        self._steering = steering
        self._own = own = RunParts(parts, config, cwd, consent, connections, self._delegate)
        self._secrets, self._places = own.secrets, own.places
        self._toolbox, self._context = own.toolbox, own.context
        self._changes: tuple[p.FileChange, ...] = ()
        self._conversation = Recorder(
            parts.history, own.secrets, parts.emit, self._steer, parts.memo
        )
        self._steps = self._new_loop()

    def _new_loop(self) -> StepLoop:
        parts = self._parts
        config, facts, emit = self._config, parts.backends.facts, parts.emit

        def new_chain(target: Target) -> Chain:
            waiter = Waiter(config.retry, emit, parts.try_now)
            return Chain(target, config, facts, self._secrets, emit, waiter, self._history.messages)

        return StepLoop(self._context, self._target, new_chain, parts.executors, self._conversation)

    def outcome(self, ended: p.RunEnded) -> p.RunEnded:
        """`ended`, with what this run came to."""
        return replace(
            ended,
            text=self.text,
            route=self.route,
            usage=self._own.usage,
            error=self._secrets.redact(ended.error),
            incomplete=self._answered and ended.status == "error",
            refused=tuple(self._toolbox.refused),
            changes=self._changes,
        )

    async def _delegate(
        self, task: str, on_step: Callable[[str], None], agent: Definition | None
    ) -> str:
        return await self._steps.delegate(task, on_step, agent)

    async def finish(self, *, patient: bool) -> None:
        """Let the last writes land. After an interrupt, a locked store is not waited for."""
        with suppress(asyncio.CancelledError):
            self._changes = await self._own.tracker.finish()
        with suppress(asyncio.CancelledError, TimeoutError):
            async with asyncio.timeout(None if patient else _IMPATIENT_SECONDS):
                await self._conversation.saved()

    async def _add_prompt(self, prompt: p.Prompt, message: Message) -> None:
        count = len(self._conversation.messages)
        try:
            await self._conversation.add_prompt(message)
        finally:
            self.unsent = prompt if len(self._conversation.messages) == count else None

    async def prompt(self, prompt: p.Prompt) -> None:
        self.unsent = prompt
        await self._check_route()
        start = len(self._conversation.messages)
        message, lines = await self._message(prompt)
        await self._add_prompt(prompt, message)
        if lines:
            await self._settle_pin()
            await shell_lines.run(lines, self._toolbox, self._conversation)
        unanswered = len(self._conversation.messages)
        try:
            await self.answer()
        except DeniedError as denial:
            # Left in place, a denied prompt would have every later request denied too.
            if len(self._conversation.messages) == unanswered and denial.phase == "request":
                before = await self._history.entry_before(start)
                try:
                    await self._history.move(before)
                finally:
                    self._emit(p.BranchChanged(*self._history.tail()))
                    self.unsent = prompt
            raise

    async def carry_on(self) -> None:
        await self._check_route()
        messages = self._conversation.messages
        if messages[-1].role != "system":  # Or it has been told, and has yet to answer.
            await self._conversation.add_prompt(system_note(cut_short_note(messages)))
        await self.answer()

    async def _check_route(self) -> None:
        """Whatever is wrong with the set-up is told before the prompt is taken."""
        provider = self._target.provider
        keys_of(provider, self._config)
        provider.expand(provider.base_url, self._config.env)
        if not self.route.model:
            self.route = replace(
                self.route, model=await self._steps.replies.sole_model(self._parts.model_hint)
            )
            await self._history.update(route=self.route)
            self._target = Target(self.route, provider)
            self._steps = self._new_loop()

    async def _settle_pin(self) -> None:
        reload, self._parts.reload_tools = self._parts.reload_tools, False
        self._conversation.pin = await settle_pin(
            self._history, self._context, self.route.model, reload
        )

    async def answer(self) -> None:
        await self._settle_pin()
        if note := await untold(self._history):  # No prompt has carried it: this is a retry.
            self._conversation.add(Message("system", note))
        start = len(self._conversation.messages)
        try:
            reply = await self._steps.answer()
        finally:
            self._close()
            replies = (
                m for m in reversed(self._conversation.messages[start:]) if m.role == "assistant"
            )
            if last := next(replies, None):
                self.route, self.text = last.origin or self.route, last.content
                self._answered = not last.tool_calls and last.status != "interrupted"
        self.text = self._secrets.redact(reply.content)

    def _close(self) -> None:
        for call in open_calls(self._conversation.messages):
            self._conversation.add(interrupted_result(call))
        self._conversation.settle()

    async def shell(self, command: str) -> None:
        """The user's own command. It is kept as a call, so that the model sees its output."""
        await self._add_prompt(p.Prompt(f"!{command}"), Message("user", f"!{command}"))
        call = ToolCall(f"user_{os.urandom(4).hex()}", "shell", dumps({"command": command}))
        asked = self._conversation.add(Message("assistant", tool_calls=(call,)))
        await self._toolbox.answer(self._conversation, asked, by_user=True)

    async def review(self, focus: str) -> None:
        """A sub-agent's report on the session's changes, kept so that the model can act on it."""
        toolbox, conversation, places = self._toolbox, self._conversation, self._places
        changes = await diffs.stored(self._history, "session", places.cwd, self._secrets)
        readable = (change for change in changes if not places.hidden(places.cwd / change.path))
        if not (changes := await asyncio.to_thread(list, readable)):
            raise InputError("There are no changes to review.")
        await self._check_route()
        typed = f"/review {focus}".strip()
        await self._add_prompt(p.Prompt(typed), Message("user", typed))
        await self._settle_pin()
        tools = conversation.pin.tools
        readers = [tool for tool in tools if registry.kind(tool["name"]) in ("read", "search")]
        conversation.pin = replace(conversation.pin, tools=readers)
        toolbox.gate = self._own.new_gate(Consent("plan", None, toolbox.gate.consent.save))
        title = dumps({"task": f"Review the changes to {counted(len(changes), 'file')}"})
        call, steps = ToolCall(f"user_{os.urandom(4).hex()}", "delegate", title), list[str]()

        def step(line: str) -> None:
            steps.append(line)
            conversation.subagent_step(call, line)

        conversation.add(Message("assistant", tool_calls=(call,)))
        conversation.tool_started(call)
        try:
            report = await self._steps.delegate(review.task(changes, focus, 2 * toolbox.cap), step)
            done = Message("tool", "Its report follows.", tool_call_id=call.id, kind="think")
            conversation.add(replace(done, steps=tuple(steps)))
            self.text = conversation.add(Message("assistant", report, origin=self.route)).content
        finally:
            self._close()

    async def compact(self, focus: str) -> None:
        self._conversation.pin = stored_pin(self._history) or self._conversation.pin
        await self._steps.compact(focus)

    async def _steer(self) -> None:
        all_lines = []
        for prompt in self._steering():
            message, lines = await self._message(prompt)
            await self._conversation.add_steering(message)
            all_lines += lines
        await shell_lines.run(all_lines, self._toolbox, self._conversation)

    async def _message(self, prompt: p.Prompt) -> tuple[Message, list[str]]:
        """The prompt as it is sent, and the shell lines of the command that it names."""
        seen, problems = self._conversation.context(), list[str]()
        command = await asyncio.to_thread(
            custom_commands.expand, prompt.text, self._places, problems.append
        )
        for problem in problems:
            self._context.warn_once(problem)
        message, notices = await asyncio.to_thread(
            user_message.compose, prompt, command, seen, self.route, self._config, self._toolbox
        )
        for notice in notices:
            self._emit(notice)
        if note := await untold(self._history):
            message = replace(message, notes=f"{message.notes}\n{note}".strip())
        return modes.with_note(message, seen, self._toolbox.gate.consent.mode), command.shell_lines
