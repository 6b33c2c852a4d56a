"""What has been worked out from a history. As that grows, only the new messages are looked at."""

import asyncio
from collections.abc import Sequence

from sessions.messages import Message, context

from ..config.secrets import Secrets
from ..prompt import tokens
from ..prompt.pin import Pin
from ..wire.bodies import Bodies
from ..wire.pacing import off_loop_if_large
from .redaction import redacted


class Seen:
    """The part of a branch that the model sees."""

    def __init__(self, messages: list[Message]) -> None:
        self.messages: list[Message] = []
        """A list that is handed out never changes."""
        self.with_images: list[Message] = []
        self._weighed = self._weight = 0
        self.extend(messages)

    def extend(self, messages: list[Message]) -> None:
        self.messages = self.messages + messages
        self.with_images = self.with_images + [m for m in messages if m.images]

    async def tokens_used(self, pin: Pin) -> int:
        messages, before, new = self.messages, self._weight, self.messages[self._weighed :]
        more = await off_loop_if_large(new, lambda: sum(map(tokens.weight, new)))
        self._weighed, self._weight = len(messages), before + more
        return tokens.used(pin, messages, self._weight)


class Memo:
    """It follows one list, which may only be appended to. Given another, it starts afresh."""

    def __init__(self) -> None:
        self._redacting = asyncio.Lock()
        self.clear()

    def clear(self) -> None:
        self.bodies = Bodies()
        self._start([])

    def _start(self, branch: list[Message]) -> None:
        self._branch, self._seen = branch, Seen([])
        self._followed = self._redacted = 0
        self._keys: Sequence[str] = ()

    def was_sent(self, branch: list[Message]) -> bool:
        """Or made ready to be. From then on, only what is added needs work."""
        return branch is self._branch and self._redacted > 0

    def seen(self, branch: list[Message]) -> Seen:
        if branch is not self._branch:
            self._start(branch)
        if new := branch[self._followed :]:
            if any(message.role == "summary" for message in new):
                self._seen = Seen(context(branch))
            else:
                self._seen.extend(new)
            self._followed = len(branch)
        return self._seen

    async def redact(self, branch: list[Message], secrets: Secrets) -> None:
        """Take the keys out of `branch`, in place."""
        async with self._redacting:
            await self._redact(branch, secrets)

    async def _redact(self, branch: list[Message], secrets: Secrets) -> None:
        if branch is not self._branch:
            self._start(branch)
        keys, end = secrets.keys, len(branch)
        start = self._redacted if set(keys) <= set(self._keys) else 0
        before = branch[start:end]
        if keys and (after := await redacted(before, secrets)) != before:
            branch[start:end] = after
            self._seen, self._followed = Seen([]), 0
        if branch is self._branch:
            self._keys, self._redacted = keys, end
