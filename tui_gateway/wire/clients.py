"""The vendors' SDK clients, with their retries, redirects, tracing and environment turned off.

The SDKs take long to import, so nothing here touches them until a client is needed.
"""

import asyncio
import gc
import os
import platform
import ssl
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sessions.errors import InputError

from ..base import urls
from ..base.deferred import defer, quick_or_plain, standing_in
from ..base.provider import Provider
from .failures import Failure, classify
from .proxies import http_client

if TYPE_CHECKING:
    import httpx2
    from anthropic import AsyncAnthropic
    from openai import AsyncOpenAI

    Client = AsyncOpenAI | AsyncAnthropic

_ERROR_BYTES = 64 * 1024
_ERROR_SECONDS = 5
_BUILDING = threading.Lock()
_UNUSED_OF_ANTHROPIC = {
    "anthropic._error_classes": "make_status_error",
    "anthropic.lib._tracing._api_call": "finish_api_call_span messages_create_request_attributes sessions_create_request_attributes",
    "anthropic.lib._tracing._streaming": "share_message_snapshot withhold_message_snapshot",
    "anthropic.lib._tracing._tools": (
        "ToolRun as_current_span tool_use_span "
        "start_tool_runner_span set_tool_runner_status end_tool_runner_span"
    ),
    "anthropic.lib._tracing._utils": "get",
    "anthropic.lib._tracing._work": "WorkSpan",
}


@contextmanager
def _without_sdk_defaults() -> Iterator[None]:
    """An SDK reads keys, URLs, organisations and headers from the environment as it is built."""
    with _BUILDING:
        names = [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_"))]
        hidden = {name: os.environ.pop(name) for name in names}
        try:
            yield
        finally:
            os.environ.update(hidden)


@contextmanager
def _importing(sdk: str) -> Iterator[None]:
    """An import makes many lasting objects and no garbage, so the collector is spared them.

    That is done once for each SDK, since the cycles among whatever else is alive are kept too.
    """
    if sdk in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


async def read_body(response: "httpx2.Response", body: bytearray, limit: int) -> None:
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > limit:
            break


async def _error_text(response: "httpx2.Response") -> str:
    """As much as comes promptly. The status counts even if the body never ends."""
    import httpx2

    body = bytearray()
    with suppress(TimeoutError, httpx2.RequestError):
        async with asyncio.timeout(_ERROR_SECONDS):
            await read_body(response, body, _ERROR_BYTES)
    return body.decode(errors="replace")


def build(provider: Provider, key: str, env: Mapping[str, str]) -> "Client":
    url = provider.expand(provider.base_url, env)
    headers = {name: provider.expand(value, env) for name, value in provider.extra_headers.items()}
    for name, value in headers.items():
        if not ((name + value).isascii() and (name + value).isprintable()):
            raise InputError(f"extra_headers of {provider.identity}: {name!r} must be plain ASCII.")

    async def refuse_errors(response: "httpx2.Response") -> None:
        """Ahead of the SDK, which would read an error's body however long it is."""
        if response.is_redirect:
            where = urls.host(response.headers.get("location", "")) or "another path"
            raise Failure("missing", f"it redirects to {where}, and redirects are not followed")
        if response.status_code >= 300:
            text = await _error_text(response)
            raise classify(response.status_code, text, response.headers, provider.quirks)

    sdk = "anthropic" if provider.api_mode == "anthropic_messages" else "openai"
    with _without_sdk_defaults(), _importing(sdk):
        import anyio

        # The first request would wait for these: anyio's back end, and `uname` for a header.
        anyio.run(anyio.sleep, 0)
        platform.platform()
        # Loading the system's certificates takes longer than a local model's first token.
        verify: ssl.SSLContext | bool = url.lower().startswith("https:")
        if provider.ssl_ca_cert:
            try:
                verify = ssl.create_default_context(cafile=Path(provider.ssl_ca_cert).expanduser())
            except OSError as error:
                raise InputError(f"ssl_ca_cert of {provider.identity}: {error}.") from error
        client = http_client(
            url, verify, follow_redirects=False, event_hooks={"response": [refuse_errors]}
        )
        options: dict[str, Any] = {
            "api_key": key,
            "max_retries": 0,
            "default_headers": headers,
            "default_query": {k: provider.expand(v, env) for k, v in provider.extra_query.items()},
            "http_client": client,
        }
        make = _anthropic if sdk == "anthropic" else _openai
        return make(url, options)


def _openai(url: str, options: dict[str, Any]) -> "Client":
    def quick() -> "Client":
        defer("openai", "openai.types", "openai.types.shared", "openai.lib")
        from openai._client import AsyncOpenAI

        return AsyncOpenAI(base_url=url, **options)

    def plain() -> "Client":
        from openai import AsyncOpenAI

        return AsyncOpenAI(base_url=url, **options)

    return quick_or_plain("openai", quick, plain)


def _anthropic(url: str, options: dict[str, Any]) -> "Client":
    # It would trace each call to whatever OpenTelemetry provider the environment names.
    options = {**options, "base_url": url.removesuffix("/v1"), "open_telemetry": False}

    def quick() -> "Client":
        defer("anthropic", "anthropic.types", "anthropic.lib")
        with standing_in(_UNUSED_OF_ANTHROPIC):
            from anthropic._client import AsyncAnthropic

        return AsyncAnthropic(**options)

    def plain() -> "Client":
        from anthropic import AsyncAnthropic

        return AsyncAnthropic(**options)

    return quick_or_plain("anthropic", quick, plain)
