"""Finding out which images a route takes, and in what size."""

import asyncio
from collections.abc import Callable, Collection, Sequence

from msgspec import Struct

from sessions.messages import Message
from sessions.text import one_line

from ..wire import images
from ..wire.failures import Failure
from ..wire.images import LEFT_OUT
from ..wire.request import Request


class ImageRefusals(Struct):
    """For one model at one endpoint."""

    substitutes: dict[str, str] = {}
    needed: set[str] = set()
    """The images that came with a prompt."""
    answered: set[str] = set()
    """The images of requests that have worked."""

    def spare_results(self, request: Request, warn: Callable[[str], None]) -> None:
        """Leave out the images that tools gave, for a model that is known not to see."""
        urls = {url for m in request.messages if m.role == "tool" for url in m.images}
        if new := urls - self.substitutes.keys():
            self.substitutes |= dict.fromkeys(new, LEFT_OUT)
            warn(f"An image is left out of requests to {request.route.label}: it cannot see.")


class ImageTrial:
    """Changes to one request's images. They are kept only if it works, as the cause may differ."""

    def __init__(self, known: ImageRefusals, whole: Request, needed: Collection[str]) -> None:
        self._known, self._whole, self._needed = known, whole, needed
        self._urls = list(dict.fromkeys(url for m in whole.messages for url in m.images))
        self._for_size: dict[str, str] = {}
        self._suspects: dict[str, str] = {}
        self._guesses: list[list[str]] | None = None
        known.needed.update(needed)

    def messages(self) -> Sequence[Message]:
        substitutes = self._known.substitutes | self._for_size | self._suspects
        return images.substituted(self._whole.messages, substitutes)

    def _sent(self) -> dict[str, str]:
        substitutes = self._known.substitutes | self._for_size
        return {url: copy for url in self._urls if (copy := substitutes.get(url, url))}

    async def scale(self) -> None:
        """To the limits that the provider is known to have."""
        quirks = self._whole.provider.quirks
        new = {url: copy for url, copy in self._sent().items() if url not in self._known.answered}
        if new and quirks.image_side:
            limits = quirks.image_side, quirks.image_chars
            self._for_size |= await asyncio.to_thread(images.scaled, new, *limits)

    async def change(self, failure: Failure, request: Request) -> bool:
        """For one more try. False if images cannot be the cause, or all has been tried."""
        if not (sent := self._sent()):
            return False
        if images.too_large(failure):
            changes = await asyncio.to_thread(images.smaller, failure, sent, self._needed)
            self._for_size |= changes
            if changes or failure.kind == "overflow":
                return bool(changes)
            self._known.substitutes |= dict.fromkeys(sent, LEFT_OUT)
            raise Failure(
                "rejected",
                "the prompt's image cannot be made small enough, and is left out of later "
                f"requests ({one_line(str(failure), 200)})",
            ) from None
        if not (said := images.objection(failure, request)):
            return False
        if self._guesses is None:
            self._guesses = images.suspects(said, list(sent), self._needed, self._known.answered)
        if not self._guesses:
            return False
        self._suspects = dict.fromkeys(self._guesses.pop(0), LEFT_OUT)
        return True

    def keep(self, warn: Callable[[str], None]) -> None:
        self._known.substitutes |= self._for_size | self._suspects
        self._known.answered.update(self._urls)
        label = self._whole.route.label
        if any(self._for_size.values()):
            warn(f"An image is too large for {label}, so a smaller copy is sent.")
        for why, changes in (("too large", self._for_size), ("not accepted", self._suspects)):
            out = [str(at) for at, url in enumerate(self._urls, 1) if changes.get(url) == LEFT_OUT]
            if out:
                which = f"image {', '.join(out)} of {len(self._urls)}"
                warn(f"An image is left out of requests to {label}: it was {why} ({which}).")
