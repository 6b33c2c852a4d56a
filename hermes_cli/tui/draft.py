"""What was typed or attached and not yet sent. The server keeps a copy on disk."""

import asyncio
import os
import re
from collections.abc import Sequence

from sessions.errors import HermesError
from sessions.text import printable
from tui_gateway.client.interface import Client
from tui_gateway.protocol.drafts import GetLeftovers, ReleaseDraft, SaveDraft

_COMMAND = re.compile(r"!|/[^/\s]*(\s|\Z)")


class Draft:
    def __init__(self, client: Client) -> None:
        self.text = ""
        self.images: list[str] = []
        self._client = client
        self._owner = int.from_bytes(os.urandom(6))
        self._replaces: tuple[str, ...] = ()
        self._restored = self._ever_saved = False
        self._saving = asyncio.Lock()
        self._last_seen = ""

    def add(self, text: str, images: Sequence[str] = ()) -> None:
        """Put something in front of what is there."""
        self.text = "\n\n".join(filter(None, (text, self.text)))
        self.images[:0] = images
        self._last_seen = self.text

    def prompt_was_typed(self) -> bool:
        """Whether the user has edited it since the last call, and it is no command."""
        before, self._last_seen = self._last_seen, self.text
        if not self.text.strip() or _COMMAND.match(self.text):
            return False
        return self.text not in (before, printable(before))  # The composer holds either.

    def clear(self) -> None:
        self.text, self.images = "", []

    async def restore(self, session: str) -> None:
        """Take up, once, what windows that have ended left behind."""
        if not self._restored:
            self._restored = True
            leftovers = await self._client.request(GetLeftovers(session))
            self.add(leftovers.text, leftovers.images)
            self._replaces = leftovers.names

    async def save(self, session: str) -> bool:
        """Returns whether the store has all of it."""
        async with self._saving:
            draft = SaveDraft(session, self._owner, self.text, tuple(self.images), self._replaces)
            if draft.text or draft.images or draft.replaces or self._ever_saved:
                self._ever_saved = True
                try:
                    await self._client.request(draft)
                except HermesError:
                    return not (draft.text or draft.images)
                if draft.replaces:
                    self._replaces = ()
            return True

    async def release(self) -> None:
        if self._ever_saved:
            await self._client.request(ReleaseDraft(self._owner))
