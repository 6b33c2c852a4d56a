"""A conversation as an executor sees it: the session's own, or a sub-agent's."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from sessions.messages import Message, Route, ToolCall, call_for, subject
from sessions.text import one_line

from ..config.secrets import Secrets
from ..prompt.pin import Pin
from .memo import Memo, Seen
from .stuck import Progress


def system_note(text: str) -> Message:
    """Our own words to the model. Unlike a prompt, it starts no turn to retry or take back."""
    return Message("system", f"<system-note>{text}</system-note>")


class Conversation:
    """As it is, one that lives in memory and is seen by no one."""

    outlives_run = False

    def __init__(
        self, pin: Pin, secrets: Secrets, messages: list[Message], memo: Memo | None = None
    ) -> None:
        self.pin, self.messages, self.memo = pin, messages, memo or Memo()
        self._secrets = secrets
        self._prompt_at = 0
        self.progress = Progress()
        self.prompted = False
        """In the latest request, calls and results travelled as text."""

    @property
    def seen(self) -> Seen:
        return self.memo.seen(self.messages)

    def context(self) -> list[Message]:
        return self.seen.messages

    async def tokens_used(self) -> int:
        return await self.seen.tokens_used(self.pin)

    def add(self, message: Message) -> Message:
        """Returns it as it is kept: with the time, and without keys."""
        if message.role == "summary":  # What the model no longer sees, it may fetch again.
            self.progress.forget_results()
        return self._keep(self._secrets.scrubbed(replace(message, timestamp=time.time())))

    def _keep(self, message: Message) -> Message:
        self.messages.append(message)
        return message

    async def redact_history(self) -> None:
        """Take out keys that were stored before they were configured, in memory only.

        Once a run is enough, since whatever is added is redacted.
        """
        self.pin = self._secrets.scrubbed(self.pin)
        await self.memo.redact(self.messages, self._secrets)

    def mark_prompt(self) -> None:
        """The latest prompt is the one that this run answers."""
        backwards = reversed(range(len(self.messages)))
        self._prompt_at = next((at for at in backwards if self.messages[at].role == "user"), 0)

    def prompt_images(self) -> set[str]:
        """Those of the run's prompt, and of what was typed since."""
        return {url for message in self.messages[self._prompt_at :] for url in message.images}

    async def saved(self) -> None:
        """Wait until what was added is on disk, or has failed to get there."""

    async def steer(self) -> None:
        """Take in what the user typed meanwhile."""

    def begin(self, origin: Route) -> None:
        """An attempt at a reply starts."""

    def delta(self, text: str, reasoning: str) -> None:
        pass

    def call_streaming(self, tool: str, arguments: Sequence[str]) -> None:
        """The reply is in the middle of a call. `arguments` are the pieces so far."""

    def tool_started(self, call: ToolCall) -> None:
        pass

    def tool_output(self, call: ToolCall, text: str) -> None:
        pass

    def subagent_step(self, call: ToolCall, step: str) -> None:
        pass


class SubagentConversation(Conversation):
    """A sub-agent's conversation, of which the user sees a line for each call."""

    def __init__(
        self, pin: Pin, secrets: Secrets, task: str, on_step: Callable[[str], None]
    ) -> None:
        super().__init__(pin, secrets, [Message("user", task)])
        self._on_step = on_step

    def add(self, message: Message) -> Message:
        message = super().add(message)
        if message.role == "tool":
            call = call_for(self.messages, len(self.messages) - 1)
            outcome = "" if message.status == "success" else f" ({message.status})"
            self._on_step(one_line(f"{call.name} {subject(call)}") + outcome)
        return message
