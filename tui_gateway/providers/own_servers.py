"""Telling llama.cpp, Ollama and LM Studio from other servers, and finding a llama.cpp slot."""

import asyncio
import time
from typing import Any
from urllib.parse import quote

from sessions.jsontext import dig

from ..base import urls
from ..base.provider import Provider
from ..wire.failures import Failure
from ..wire.transport import Transport
from .launcher import START_SECONDS

_LLAMA_PROPS = {"default_generation_settings", "total_slots", "chat_template_caps", "role"}
_SECONDS = 8
_LOADING_POLL_SECONDS = 0.5
_SLOT_PAUSES = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
_BATCH_SECONDS = 300
"""Some builds of llama.cpp list their slots only between one batch of tokens and the next."""


def may_be_own(url: str) -> bool:
    """No vendor is on this machine, or takes its keys in the clear."""
    return urls.is_loopback(url) or url.lower().startswith("http:")


def named_kind(provider: Provider) -> str:
    """Which of the three the config says that it is, or ""."""
    name = provider.like or provider.identity
    return name if name in ("llamacpp", "ollama", "lmstudio") else ""


def are_llama_props(page: object) -> bool:
    return isinstance(page, dict) and not _LLAMA_PROPS.isdisjoint(page)


def root(provider: Provider) -> str:
    return provider.base_url.rstrip("/").removesuffix("/v1")


class OwnServer:
    def __init__(self, transport: Transport, provider: Provider, model: str, key: str) -> None:
        self._transport, self._provider, self._key = transport, provider, key
        self._model = model

    async def _page(self, path: str, seconds: float = _SECONDS) -> Any:
        """None if it has no such page. A server that is loading its model is waited for."""
        url, deadline = root(self._provider) + path, time.monotonic() + START_SECONDS
        while True:
            try:
                return await self._transport.get(self._provider, self._key, url, seconds)
            except Failure as failure:
                if not failure.loading or time.monotonic() > deadline:
                    return None
            await asyncio.sleep(_LOADING_POLL_SECONDS)

    async def kind(self) -> str:
        """The built-in that it is, of `llamacpp`, `ollama` and `lmstudio`, or else ""."""
        provider = self._provider
        if not may_be_own(provider.base_url):
            return ""
        named = named_kind(provider)
        if named in ("ollama", "lmstudio"):
            return named
        props = await self._page("/props")
        if named == "llamacpp" or are_llama_props(props):
            return "llamacpp"
        if dig(await self._page("/api/version"), "version"):
            return "ollama"
        if provider.quirks.lists_loaded:
            models = dig(await self._page("/api/v1/models"), "models")
            if isinstance(models, list) and any(dig(m, "key") for m in models):
                return "lmstudio"
        return ""

    async def slots(self) -> dict[int, object]:
        """Each slot of a llama.cpp server, with the id of its latest task, or None if unused."""
        path = f"/slots?model={quote(self._model, safe='')}"  # A router needs the model.
        listed = await self._page(path, _BATCH_SECONDS)
        slots = listed if isinstance(listed, list) else []
        return {n: dig(s, "id_task") for s in slots if isinstance(n := dig(s, "id"), int)}

    async def slot_taken_since(self, before: dict[int, object]) -> int | None:
        """None if no slot gets a new task soon, or if several do."""
        for pause in _SLOT_PAUSES:
            await asyncio.sleep(pause)
            now = await self.slots()
            if taken := [slot for slot, task in now.items() if task != before.get(slot)]:
                return taken[0] if len(taken) == 1 else None
        return None
