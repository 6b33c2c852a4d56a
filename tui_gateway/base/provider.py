"""One endpoint, with everything that a request to it needs. URL and key travel together."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from sessions.errors import InputError

ToolCalls = Literal["auto", "native", "prompted"]
ApiMode = Literal["chat_completions", "responses", "anthropic_messages", "copilot"]
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
UNNAMED = "custom"
NOT_FETCHED = "key-not-fetched"
"""Stands for the key of a `key_command` that has not run yet. It is never sent."""
VARIABLE = re.compile(r"\$\{([^}]+)\}")


class Quirks(Struct, frozen=True):
    """How a server differs on the wire. The defaults suit one that we know nothing about."""

    limit_field: str = "max_tokens"
    stream_options: bool = True
    reasoning_echo: Literal["as_received", "required", "never"] = "as_received"
    """Whether reasoning is sent back: with the turns that called a tool, with all, or with none."""
    effort_field: Literal["reasoning_effort", "reasoning", "enable_thinking"] = "reasoning_effort"
    user_after_tool: bool = False
    """Whether a user message may come straight after a tool result."""
    short_call_ids: bool = False
    foreign_signature: str = ""
    """What stands for the thought signature of a call that another model made."""
    caches_on_request: str = ""
    """Models with this in their name cache a prompt only if the request asks."""
    quota_is_throttle: bool = False
    cuts_silently: bool = False
    """It drops old messages that do not fit, and publishes its window at `/api/ps`."""
    lists_loaded: bool = False
    """It publishes the window that a model was loaded with at `/api/v1/models`."""
    cache_key: bool = False
    """It finds a cached prompt better given `prompt_cache_key`."""
    cache_header: str = ""
    """The header that does the same."""
    image_side: int = 0
    """The longest side of an image that it takes, in pixels, if that is known."""
    image_chars: int = 5 * 2**20
    """With `image_side`: the longest image that it takes, as base64."""
    structured_output: bool = False
    """It can hold the answer to a JSON schema, and still let the model call tools."""
    keeps_prompts: bool = True
    """It may remember what it has read, from one request to the next."""
    least_limit: int = 1
    """The lowest output limit that it takes."""
    catalogue: str = ""
    """Its id in genai-prices."""


class Link(Struct, frozen=True):
    provider: str
    model: str = ""


class Provider(Struct, frozen=True):
    identity: str
    base_url: str = ""
    name: str = ""
    api_mode: ApiMode = "chat_completions"
    keys: tuple[str, ...] = ()
    """Places to look for the primary key, as literals or `${VARIABLE}`; the first set wins."""
    key_command: str | tuple[str, ...] = ""
    """It prints the primary key, in place of `keys`. A string is run by `sh`."""
    backup_keys: tuple[str, ...] = ()
    model: str = ""
    models: dict[str, int] = {}
    """Model to context length, or to 0 where none is given."""
    context_length: int = 0
    max_tokens: int = 0
    service_tier: str = ""
    extra_headers: dict[str, str] = {}
    extra_query: dict[str, str] = {}
    extra_body: dict[str, Any] = {}
    ssl_ca_cert: str = ""
    fallback: tuple[Link, ...] | None = None
    command: tuple[str, ...] = ()
    local: bool = False
    """Its sessions stay at home: the shared fallback chain does not apply unless asked for."""
    priced: bool = True
    tool_calls: ToolCalls = "auto"
    warm: bool | None = None
    """Whether its prompt cache is filled while the user types. None leaves that to what it is."""
    like: str = ""
    """The built-in that an entry says it is like."""
    quirks: Quirks = Quirks()

    def __repr__(self) -> str:
        return f"Provider({self.identity!r})"

    @property
    def is_entry(self) -> bool:
        return self.identity.startswith("custom:")

    @property
    def on_github(self) -> bool:
        """Copilot with a GitHub token, rather than in its own-key mode."""
        return self.api_mode == "copilot" and not self.base_url

    def lists(self, model: str) -> bool:
        return bool(model) and (model == self.model or model in self.models)

    def expand(self, text: str, env: Mapping[str, str]) -> str:
        if missing := unset(text, env):
            raise InputError(f"{self.identity} needs the variable {missing}, which is not set.")
        return expand(text, env)


def identity_of(name: str) -> str:
    return "custom:" + name.strip().lower().removeprefix("custom:").strip().replace(" ", "-")


def expand(text: str, env: Mapping[str, str]) -> str:
    return VARIABLE.sub(lambda m: env.get(m[1], "").strip() or m[0], text)


def unset(text: str, env: Mapping[str, str]) -> str:
    """The first variable in `text` that has no value."""
    return next((n for n in VARIABLE.findall(text) if not env.get(n, "").strip()), "")
