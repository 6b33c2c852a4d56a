"""The loop: a reply and its tools, over and over, until the model has answered."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from sessions.errors import CutOffError, HermesError
from sessions.messages import Message

from ..prompt import folder_guides
from ..prompt.pin import private_names, scrub
from ..tools.definitions import Definition
from . import agent_setup
from .chain import Chain, Target
from .conversation import Conversation, SubagentConversation, system_note
from .interface import RunContext, out_of_steps
from .registry import Executors
from .replies import Replies
from .second_chances import second_chance
from .stuck import Progress, SilenceError, StuckError

_SCHEMA_RETRIES = 2


def _as_json(schema_text: str, answer: str) -> tuple[str, str, str]:
    """The JSON in `answer`, what is wrong with it, and how to ask for it."""
    from ..base.output_schema import OutputSchema, unfenced

    schema, text = OutputSchema(schema_text), unfenced(answer)
    return text, schema.faults(text), schema.request


class StepLoop:
    """Performs one top-level run, and its sub-agents."""

    def __init__(
        self,
        run: RunContext,
        target: Target,
        new_chain: Callable[[Target], Chain],
        executors: Executors,
        main: Conversation,
    ) -> None:
        chain = new_chain(target)
        self._new_chain, self._executors = new_chain, executors
        self.replies = Replies(run, chain, executors)
        self._run, self._chain, self._main = run, chain, main
        self._refusals = executors.refusals
        self._misfits = 0

    async def answer(self) -> Message:
        """Returns the reply that ends the run. Raises, once that is stored, if it falls short."""
        main = self._main
        await main.redact_history()
        main.mark_prompt()
        self._refusals.try_again(main.prompt_images())
        reply = await self._loop(main, self.replies)
        if reply.status == "truncated":
            raise CutOffError("The reply was cut off by the model's output limit.")
        route = reply.origin or self._chain.target.route
        if any(map(self._refusals.of(route).left_out, main.prompt_images())):
            raise CutOffError(
                f"{route.label} did not accept the prompt's image, and answered without it. "
                "Check the file, or choose a model that can see images."
            )
        return reply

    async def delegate(
        self, task: str, on_step: Callable[[str], None], agent: Definition | None = None
    ) -> str:
        """A sub-agent's report on `task`."""
        pin, secrets = self._main.pin, self._run.secrets
        pin = replace(pin, tools=[tool for tool in pin.tools if tool["name"] != "delegate"])
        replies = self.replies
        if agent:
            pin = agent_setup.pin_for(agent, pin, self._run)
            target = agent_setup.target_for(agent, self._chain.target, self._run)
            if target != self._chain.target:
                replies = Replies(self._run, self._new_chain(target), self._executors)
        conversation = SubagentConversation(pin, secrets, secrets.redact(task), on_step)
        report = await self._loop(conversation, replies)
        if report.status == "truncated":
            raise CutOffError(
                "The sub-agent's report was cut off by the output limit, so it is incomplete. "
                f"What there is of it:\n\n{report.content}"
            )
        return report.content

    async def compact(self, focus: str) -> None:
        await self._main.redact_history()
        await self.replies.room.compact(self._main, self._run.secrets.redact(focus))

    async def _loop(self, conversation: Conversation, replies: Replies) -> Message:
        for _ in range(self._run.config.agent.max_steps):
            try:
                if answer := await self._step(conversation, replies):
                    return answer
            except StuckError as stuck:
                conversation.add(system_note(conversation.progress.warn(stuck)))
                who = "The model" if conversation is self._main else "A sub-agent"
                self._run.warn(f"{who} {stuck.fault}. It was told so.")
            count = len(conversation.messages)
            await conversation.steer()
            if len(conversation.messages) > count:  # The user has given it something new.
                conversation.progress = Progress()
        raise out_of_steps(self._run.config)

    async def _step(self, conversation: Conversation, replies: Replies) -> Message | None:
        """The answer, or None after a reply with calls. Raises StuckError."""
        reply = await replies.next(conversation)
        if reply.tool_calls:
            await self._run.toolbox.answer(conversation, reply)
            conversation.progress.check(conversation.messages)
            await self._add_guides(conversation, len(reply.tool_calls))
            return None
        if not (reply.content.strip() or reply.status == "truncated"):
            raise SilenceError
        if self._run.config.output_schema and conversation is self._main:
            return reply if reply.status == "truncated" else await self._fitting(reply)
        if note := second_chance(reply, conversation):
            conversation.add(system_note(note))
            return None
        return reply

    async def _add_guides(self, conversation: Conversation, results: int) -> None:
        run, seen, problems = self._run, conversation.context(), list[str]()
        start, places = len(seen) - results, run.toolbox.places
        if note := await asyncio.to_thread(
            folder_guides.note, seen, start, places, problems.append
        ):
            conversation.add(system_note(scrub(note, private_names(run.config.agent))))
        for problem in problems:
            run.warn_once(problem)

    async def _fitting(self, reply: Message) -> Message | None:
        """The reply as JSON that fits the output schema, or None once that is asked for again."""
        schema, answer = self._run.config.output_schema, self._run.secrets.redact(reply.content)
        text, faults, request = await asyncio.to_thread(_as_json, schema, answer)
        if not faults:
            return replace(reply, content=text)
        self._misfits += 1
        misfit = f"The answer does not fit the output schema: {faults}."
        if self._misfits > _SCHEMA_RETRIES:
            raise HermesError(misfit)
        self._main.add(system_note(f"{misfit} {request}"))
        self._run.warn(f"{misfit} It is asked for again.")
        return None
