"""What llama.cpp, Ollama and Anthropic say that a model can do."""

import asyncio
import re
import time
from urllib.parse import quote

from msgspec import Struct

from sessions.jsontext import dig

from ..base.provider import Provider
from ..wire.failures import Failure
from ..wire.transport import Transport
from . import discovery, own_servers

_SECONDS = 8
_WAIT_SECONDS = 1


class Ability(Struct, frozen=True):
    """A model is taken to be able until its server says otherwise."""

    tools: bool = True
    vision: bool = True
    max_tokens: int = 0
    is_llama_cpp: bool = False


_Asked = tuple[asyncio.Task[Ability], float]
"""An answer, and the time until which a request waits for it."""


def _is_claude(provider: Provider, model: str) -> bool:
    return provider.api_mode == "anthropic_messages" and "claude" in model


class Abilities:
    """Asks once for each model: of Claude's output limit, or a server that the user runs."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._answers: dict[tuple[str, str], _Asked] = {}

    async def of(self, provider: Provider, model: str, key: str) -> Ability:
        """A late answer serves later requests."""
        if not (asked := await self._asked(provider, model, key)):
            return Ability()
        answer, due = asked
        if not answer.done() and (left := due - time.monotonic()) > 0:
            await asyncio.wait([answer], timeout=left)
        return answer.result() if answer.done() else Ability()

    def known(self, provider: Provider, model: str) -> Ability:
        """Without asking."""
        asked = self._answers.get((provider.base_url, model))
        return asked[0].result() if asked and asked[0].done() else Ability()

    async def settled(self, provider: Provider, model: str, key: str) -> None:
        """Wait for the answer, however late."""
        if asked := await self._asked(provider, model, key):
            await asyncio.wait([asked[0]])

    async def _asked(self, provider: Provider, model: str, key: str) -> _Asked | None:
        url = provider.base_url
        own_server = provider.local or own_servers.may_be_own(url)
        wanted = not provider.max_tokens if _is_claude(provider, model) else own_server
        if not wanted:
            return None
        await self._transport.client(provider, key)
        if (url, model) not in self._answers:
            answer = asyncio.create_task(self._ask(provider, model, key))
            self._answers[url, model] = answer, time.monotonic() + _WAIT_SECONDS
        return self._answers[url, model]

    async def _ask(self, provider: Provider, model: str, key: str) -> Ability:
        ask = self._ollama if provider.quirks.cuts_silently else self._llama_cpp
        try:
            if _is_claude(provider, model):
                return await self._anthropic(provider, model, key)
            return await ask(provider, model, key, own_servers.root(provider))
        except Failure as failure:
            if failure.kind == "unreachable" or failure.status == 503:  # It is not up yet.
                del self._answers[provider.base_url, model]
            return Ability()

    async def _anthropic(self, provider: Provider, model: str, key: str) -> Ability:
        listed = await discovery.described(self._transport, provider, key)
        # An alias stands for a name with a date.
        names = (name for name in listed if re.fullmatch(rf"{re.escape(model)}(-\d{{8}})?", name))
        limit = dig(listed.get(next(names, "")), "max_tokens")
        return Ability(max_tokens=limit if isinstance(limit, int) and limit > 0 else 0)

    async def _llama_cpp(self, provider: Provider, model: str, key: str, root: str) -> Ability:
        props = await self._transport.get(provider, key, f"{root}/props", _SECONDS)
        if dig(props, "role") == "router":
            url = f"{root}/props?model={quote(model, safe='')}"
            props = await self._transport.get(provider, key, url, _SECONDS)
        caps = dig(props, "chat_template_caps")
        tools = False not in (dig(caps, "supports_tools"), dig(caps, "supports_tool_calls"))
        return Ability(
            tools or bool(dig(props, "chat_template_tool_use")),
            dig(props, "modalities", "vision") is not False,
            is_llama_cpp=own_servers.are_llama_props(props),
        )

    async def _ollama(self, provider: Provider, model: str, key: str, root: str) -> Ability:
        get = self._transport.get
        # Nothing is posted to a server that only stands where Ollama would.
        if not dig(await get(provider, key, f"{root}/api/version", _SECONDS), "version"):
            return Ability()
        shown = await get(provider, key, f"{root}/api/show", _SECONDS, {"model": model})
        able = dig(shown, "capabilities")
        return Ability("tools" in able, "vision" in able) if isinstance(able, list) else Ability()

    async def close(self) -> None:
        answers = [answer for answer, _ in self._answers.values()]
        for answer in answers:
            answer.cancel()
        await asyncio.gather(*answers, return_exceptions=True)
