"""Sending a request again without what the server refused, and remembering what that was."""

from collections.abc import Awaitable, Callable, Collection

from msgspec import Struct
from msgspec.structs import replace

from sessions.jsontext import Json, dumps
from sessions.messages import Message, Route

from ..wire import extras, limits, schemas
from ..wire.failures import Failure
from ..wire.images import LEFT_OUT, substituted
from ..wire.request import Extra, Request
from .image_refusals import ImageRefusals, ImageTrial


class Refusals(Struct):
    """What one model at one endpoint has refused in this session."""

    images: ImageRefusals
    _dropped: frozenset[Extra] = frozenset()
    _api_mode: str = ""
    _most_tokens: int = 0
    _stale_until: float | None = None
    _tools: dict[str, Json | None] = {}
    """For a tool's definition as JSON, the one to send instead, or None to send none."""
    _told_of_room: bool = False

    def left_out(self, url: str) -> bool:
        """Whether this is an image of a prompt, and the model goes without it."""
        return url in self.images.needed and self.images.substitutes.get(url) == LEFT_OUT

    async def send(
        self,
        whole: Request,
        needed: Collection[str],
        stream: Callable[[Request], Awaitable[Message]],
        warn: Callable[[str], None],
    ) -> Message:
        """`needed` are the images of the prompt that is being answered."""
        trial = ImageTrial(self.images, whole, needed)
        await trial.scale()
        api_mode = self._api_mode or whole.route.api_mode
        switched, room = False, 0
        while True:
            request = self._adapted(whole, api_mode, room)
            request = replace(request, messages=trial.messages())
            try:
                reply = await stream(request)
                break
            except Failure as failure:
                fits = limits.room(failure, request.limit)
                if limits.LEAST_USEFUL <= fits < (request.limit or fits + 1) and fits != room:
                    room = fits
                elif not switched and (wanted := extras.wanted_protocol(failure, request)):
                    api_mode, switched = wanted, True
                elif (notice := self._give_up(failure, request)) is not None:
                    if notice:
                        warn(f"{whole.route.label} {notice}.")
                elif not await trial.change(failure, request):
                    raise
        if switched:
            self._api_mode = api_mode
            warn(f"{whole.route.label} needs api_mode {api_mode}, which is now used.")
        if room and not self._told_of_room:
            self._told_of_room = True
            warn(
                f"{whole.route.label} has credit or room for a reply of only {room:,} tokens, so "
                "the output limit is lowered to fit."
            )
        trial.keep(warn)
        return reply

    def as_sent(self, whole: Request) -> Request:
        """What `send` would try first."""
        request = self._adapted(whole, self._api_mode or whole.route.api_mode, 0)
        return replace(request, messages=substituted(whole.messages, self.images.substitutes))

    def _adapted(self, whole: Request, api_mode: str, room: int) -> Request:
        most = (whole.provider.max_tokens, self._most_tokens, room)
        return replace(
            whole,
            route=replace(whole.route, api_mode=api_mode),
            provider=replace(whole.provider, max_tokens=min(filter(None, most), default=0)),
            tools=list(filter(None, map(self._offer, whole.tools))) if self._tools else whole.tools,
            dropped=whole.dropped | self._dropped,
            stale_until=self._stale_until,
        )

    def _offer(self, tool: Json | None) -> Json | None:
        while tool and (definition := dumps(tool)) in self._tools:
            tool = self._tools[definition]
        return tool

    def _give_up(self, failure: Failure, request: Request) -> str | None:
        """Do without the least that `failure` objects to, and say what. None if it names nothing."""
        said = extras.complaint(failure, request)
        if tool := schemas.blamed(said, request.offered):
            self._tools[dumps(tool)], notice = schemas.after_refusal(said, tool)
            return notice
        most = limits.maximum(failure)
        if 0 < most < (request.limit or most + 1) and most != self._most_tokens:
            self._most_tokens = most
            return f"refused the output limit, so it is lowered to {most:,} tokens"
        if (until := extras.stale_reasoning(failure, request)) is not None:
            self._stale_until = until
            return "refused its earlier reasoning, which is now left out"
        if refusal := extras.refused(failure, request):
            self._dropped |= {refusal[0]}
            return refusal[1]
        return None


class RefusalsByModel:
    def __init__(self) -> None:
        self._refusals: dict[tuple[str, str], Refusals] = {}

    def of(self, route: Route) -> Refusals:
        return self._refusals.setdefault((route.base_url, route.model), Refusals(ImageRefusals()))

    def try_again(self, urls: Collection[str]) -> None:
        """Send these images once more, even where they were left out before."""
        for refusals in self._refusals.values():
            for url in urls:
                if refusals.images.substitutes.get(url) == LEFT_OUT:
                    del refusals.images.substitutes[url]
