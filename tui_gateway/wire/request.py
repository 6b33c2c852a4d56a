"""A request to a model, and the interface by which each protocol encodes one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from hashlib import sha256
from typing import Literal

from msgspec import Struct

from sessions.jsontext import Json, as_object
from sessions.messages import Message, Route

from ..base.provider import Provider
from .prompted import with_tools

Extra = Literal[
    "signed",
    "effort",
    "stream_options",
    "tools",
    "limit",
    "include",
    "summary",
    "bare_calls",
    "output_schema",
    "cache_key",
]
"""A part of a request that can be left out if the server will not take it.

`bare_calls` are tool calls without reasoning: to do without them is to give each a placeholder.
To do without `tools` is to describe them in the prompt.
"""


class Request(Struct, frozen=True):
    route: Route
    provider: Provider
    system: str
    tools: Sequence[Json]
    """Each has `name`, `description` and `parameters`."""
    messages: Sequence[Message]
    dropped: frozenset[Extra] = frozenset()
    output_schema: str = ""
    """A JSON schema for the answer, for a provider that can hold a model to one."""
    stale_until: float | None = None
    """The server has refused the signed reasoning of messages up to this time."""
    reads_slowly: bool = False
    """The server is a local one, which may take minutes to read a long prompt."""
    asks_progress: bool = False
    """It can say how far it has read."""

    @property
    def cache_key(self) -> str:
        """The same for all requests of a conversation, in any process. It tells nothing of it."""
        began = self.messages[0].timestamp if self.messages else 0
        return "" if "cache_key" in self.dropped else sha256(repr(began).encode()).hexdigest()[:32]

    @property
    def effort(self) -> str:
        return "" if "effort" in self.dropped else self.route.reasoning_effort

    @property
    def prompted(self) -> bool:
        """Whether tools, calls and results travel as text."""
        return "tools" in self.dropped

    @property
    def offered(self) -> Sequence[Json]:
        return () if self.prompted else self.tools

    @property
    def instructions(self) -> str:
        return with_tools(self.system, self.tools) if self.prompted and self.tools else self.system

    @property
    def answer_schema(self) -> Json | None:
        """`output_schema`, if it is to be sent. It would keep a model from writing a call as text."""
        sent = self.provider.quirks.structured_output and not self.prompted
        if self.output_schema and sent and "output_schema" not in self.dropped:
            return as_object(self.output_schema)
        return None

    @property
    def limit(self) -> int:
        return 0 if "limit" in self.dropped else self.provider.max_tokens


class Encoder(ABC):
    """A conversation in one protocol's JSON. It is made from a first request, and is given the
    history bit by bit, already mended."""

    @abstractmethod
    def add(self, messages: Sequence[Message]) -> list[Json]:
        """The items of the history that `messages` complete. They never change afterwards."""

    def last_items(self) -> list[Json]:
        """The rest of the history, which later messages may change."""
        return []

    @abstractmethod
    def body(self, request: Request, history: object) -> Json:
        """`request`, with `history` where the list of items belongs."""

    def prefix(self) -> str:
        """A digest of all that the model reads, if its signed reasoning holds only after that."""
        return ""
