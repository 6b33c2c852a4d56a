"""Sending a request, and reading its answer as it comes.

The HTTP libraries are slow to load. `clients.build` loads them in a thread, and the functions here
import them only once there is a client.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from sessions.errors import InputError
from sessions.jsontext import Json, as_object, dig, dumps
from sessions.messages import Message

from ..base.provider import NOT_FETCHED, Provider
from . import chat, messages, responses
from .bodies import Bodies
from .clients import build, read_body
from .failures import Failure
from .pieces import SLICE, Piece, chunks
from .receiving import PATIENCE, Receiver, silence
from .reply import Reply
from .request import Request

if TYPE_CHECKING:
    from .clients import Client

WIRES = {
    "chat_completions": chat.WIRE,
    "responses": responses.WIRE,
    "anthropic_messages": messages.WIRE,
}
_CONNECT_SECONDS = 10
_LISTING_BYTES = 32 * 2**20
_READ_PER_IDLE = 12_000
"""The bytes of prompt that a slow local server reads in one idle timeout: ten tokens a second."""


@contextmanager
def _as_failures(idle: float) -> Iterator[None]:
    import httpx2
    from socksio import SOCKSError

    known = (Failure, httpx2.HTTPError, httpx2.InvalidURL, SOCKSError)
    try:
        yield
    except Exception as error:  # The SDKs wrap whatever went wrong in classes of their own.
        cause: BaseException | None = error
        while cause and not isinstance(cause, known):
            cause = cause.__cause__
        if cause is None:
            raise
        if isinstance(cause, Failure):
            raise cause from None
        if isinstance(cause, httpx2.ProxyError | SOCKSError):
            raise Failure("unreachable", f"cannot connect through the proxy ({cause})") from None
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            why = f" ({cause})" if "SSL" in str(cause) else ""
            raise Failure("unreachable", f"cannot connect{why}") from None
        if isinstance(cause, httpx2.TimeoutException):
            raise silence(idle) from None
        why = f" ({cause})" if str(cause) else ""
        raise Failure("transient", f"the connection was cut off{why}") from None


class Transport:
    """Keeps one client, and so one open connection, for each endpoint and key."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._clients: dict[str, asyncio.Future[Client]] = {}

    async def client(self, provider: Provider, key: str) -> "Client":
        name = dumps([key, replace(provider, max_tokens=0, extra_body={})])  # Those go in the body.
        if name not in self._clients:
            building = asyncio.to_thread(build, provider, key, self._env)
            self._clients[name] = asyncio.ensure_future(building)
        try:
            return await asyncio.shield(self._clients[name])
        except InputError:
            self._clients.pop(name, None)
            raise

    async def _sender(self, provider: Provider, key: str) -> "Client":
        if key == NOT_FETCHED:
            raise Failure("unreachable", "its key_command has not been run yet")
        return await self.client(provider, key)

    async def close(self) -> None:
        for built in self._clients.values():
            if built.done() and not built.cancelled() and not built.exception():
                await built.result().close()
        self._clients.clear()

    async def get(
        self, provider: Provider, key: str, path: str, timeout: float, query: Json | None = None
    ) -> Any:
        """The JSON at `path`, which is relative to the base URL or else on its server.

        A `query` is posted.
        """
        client: Any = await self._sender(provider, key)
        ask = partial(client.post, body=query) if query else client.get
        import httpx2

        body, options = bytearray(), {"timeout": timeout}
        try:
            with _as_failures(timeout):
                async with asyncio.timeout(2 * timeout):
                    response = await ask(
                        path, cast_to=httpx2.Response, options=options, stream=True
                    )
                    async with aclosing(response):
                        await read_body(response, body, _LISTING_BYTES)
        except TimeoutError:
            raise Failure("transient", f"its answer did not end in {2 * timeout:g} s") from None
        return dig(as_object(b'{"body":%s}' % body), "body")

    async def stream(
        self, request: Request, key: str, reply: Reply, idle: float, bodies: Bodies | None = None
    ) -> None:
        """Send `request`, and feed the answer to `reply` as it comes.

        `bodies` has made the earlier requests of the same conversation.
        """
        client: Any = await self._sender(request.provider, key)
        import httpx2

        wire = WIRES[request.route.api_mode]
        body, reply.prefix = await (bodies or Bodies()).make(wire, request)
        size = sum(map(len, body))
        headers = {"Content-Type": "application/json", "Content-Length": str(size)}
        if name := request.provider.quirks.cache_header:
            headers[name] = request.cache_key
        first_wait = idle
        if request.reads_slowly:
            first_wait *= min(1 + size / _READ_PER_IDLE, PATIENCE)
        timeout = httpx2.Timeout(first_wait, connect=min(idle, _CONNECT_SECONDS))
        receiver = Receiver(reply, idle, first_wait)
        try:
            with _as_failures(first_wait):
                async with receiver.deadline:
                    response = await client.post(
                        wire.path,
                        cast_to=httpx2.Response,
                        content=b"".join(chunks(body)) if size <= SLICE else _slices(body),
                        options={"headers": headers, "timeout": timeout},
                        stream=True,
                    )
                    async with aclosing(response):
                        await receiver.read(response.aiter_bytes())
        except TimeoutError:
            receiver.cut_short(receiver.timed_out())
        except Failure as failure:
            receiver.cut_short(failure)


async def _slices(body: list[Piece]) -> AsyncIterator[bytes]:
    """Sent whole, a large body would be copied and encrypted in one turn of the event loop."""
    for chunk in chunks(body):
        yield chunk


def stamped(request: Request, reply: Message) -> Message:
    """`reply`, with what tells any later process which signed reasoning the server has refused."""
    if not reply.signed or request.stale_until is None:
        return reply
    return replace(reply, signed=reply.signed | {"stale_until": request.stale_until})


def new_reply(request: Request, on_delta: Callable[[str, str], None]) -> Reply:
    return WIRES[request.route.api_mode].reply(request.provider.quirks, on_delta)
