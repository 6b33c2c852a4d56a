"""How much a model can hold."""

import time

from sessions.async_store import Facts
from sessions.messages import Route, Usage

from ..base.provider import Provider
from ..wire.failures import Failure
from ..wire.transport import Transport
from . import catalogue, discovery

OLLAMA_DEFAULT = 4096
_TRUSTED_SECONDS = 24 * 3600
"""The size in an error may be an account's allowance, which can be raised."""


class ContextSizes:
    def __init__(self, facts: Facts, transport: Transport) -> None:
        self._facts, self._transport = facts, transport
        self._sizes: dict[str, int] = {}

    def _name(self, route: Route) -> str:
        return f"window:{route.base_url}:{route.model}"

    def known(self, route: Route, provider: Provider) -> int:
        """Without asking anyone; 0 if there is nothing to go by."""
        configured = provider.models.get(route.model) or provider.context_length
        return min(filter(None, (configured, self._sizes.get(self._name(route)))), default=0)

    def learn(self, route: Route, size: int) -> None:
        """An overflow error has named the size."""
        self._sizes[self._name(route)] = size
        self._facts.remember(self._name(route), f"{size} {time.time():.0f}")

    async def find(self, route: Route, provider: Provider, key: str) -> int:
        """From the config, the endpoint, an earlier overflow or the catalogue, in that order."""
        name, quirks = self._name(route), provider.quirks
        reloads = quirks.cuts_silently or quirks.lists_loaded
        if reloads or not (name in self._sizes or self.known(route, provider)):
            size = 0
            if provider.api_mode != "copilot":  # It watches its own context.
                try:
                    size = await discovery.context_size(self._transport, provider, key, route.model)
                except Failure as failure:
                    if failure.kind == "unreachable" or failure.loading:  # It is asked again.
                        return self.known(route, provider)
                learned, _, at = self._facts.recall(name).partition(" ")
                if not size and (reloads or not at or time.time() < float(at) + _TRUSTED_SECONDS):
                    size = int(learned or 0)
                if reloads:  # It tells only of models that are loaded.
                    self.learn(route, size)
                elif not size:
                    priced = await catalogue.look_up(self._facts, provider, route.model, Usage())
                    size = priced[1] if priced else 0
            self._sizes[name] = size
        return self.known(route, provider)
