"""The tables of config.toml, and the settings that they add up to."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ..base.builtins import builtin_id, quirks_at
from ..base.provider import UNNAMED, ApiMode, Link, Provider, ToolCalls, identity_of
from ..protocol import Approve, McpServer, Timeout, Ui

Count = Annotated[int, Meta(ge=1)]
Seconds = Annotated[float, Meta(ge=0, le=1e9)]
Phase = Literal["request", "response", "tool"]


class ModelTable(Struct, frozen=True):
    provider: str = ""
    default: str = ""
    base_url: str = ""
    reasoning: str = ""


class ModelLimits(Struct, frozen=True, forbid_unknown_fields=True):
    context_length: Count | None = None


class BuiltinTable(Struct, frozen=True):
    key_env: str = ""
    api_key: str = ""
    key_command: str | tuple[str, ...] = ""
    backup_keys: tuple[str, ...] = ()
    api_mode: ApiMode | None = None
    model: str = ""
    models: list[str] | dict[str, ModelLimits] = []
    context_length: Count | None = None
    max_tokens: Count | None = None
    service_tier: str = ""
    extra_headers: dict[str, str] = {}
    extra_query: dict[str, str] = {}
    extra_body: dict[str, Any] = {}
    ssl_ca_cert: str = ""
    fallback: list[dict[str, Any]] | None = None
    priced: bool | None = None
    tool_calls: ToolCalls | None = None
    warm: bool | None = None


class EntryTable(BuiltinTable, frozen=True):
    name: str = ""
    base_url: str = ""
    api: str = ""
    command: tuple[str, ...] = ()
    like: str = ""


class Retry(Struct, frozen=True):
    attempts: Count = 3
    base_delay: Seconds = 0.5
    max_wait: Seconds = 60
    idle_timeout: Timeout = 300
    primary_key_hours: Seconds = 1.0
    patience: Seconds = 6 * 3600
    local_fallback: bool = False


class Permissions(Struct, frozen=True):
    allow: tuple[str, ...] = ()
    deny: tuple[str, ...] = ()


class Sandbox(Struct, frozen=True):
    read: tuple[str, ...] = ()
    env: tuple[str, ...] = ()


class Hook(Struct, frozen=True):
    phase: Phase
    command: str | Annotated[tuple[str, ...], Meta(min_length=1)]
    timeout: Timeout = 30


class AgentTable(Struct, frozen=True):
    approve: Approve = "ask"
    max_steps: Count = 250
    tools: tuple[str, ...] | None = None
    instructions: str = ""
    redact_pii: bool = False
    auto_compact: bool = True


class StoredKeys(Struct, frozen=True):
    """What credentials.toml holds for one provider, with the URL that it was given for."""

    base_url: str = ""
    key: str = ""
    backup_keys: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"StoredKeys({self.base_url!r})"


class Config(Struct, frozen=True):
    model: ModelTable
    entries: dict[str, Provider]
    builtins: dict[str, Provider]
    fallback: tuple[Link, ...]
    retry: Retry
    permissions: Permissions
    projects: dict[str, Permissions]
    sandbox: Sandbox
    hooks: tuple[Hook, ...]
    mcp_servers: dict[str, McpServer]
    agent: AgentTable
    ui: Ui
    stored: dict[str, StoredKeys]
    env: Mapping[str, str]
    output_schema: str = ""
    mcp_tokens: dict[str, dict[str, str]] = {}
    """The `[mcp."NAME"]` tables of credentials.toml."""

    def __repr__(self) -> str:
        return f"Config({', '.join(self.entries)})"

    def named(self, name: str) -> Provider | None:
        """The provider that the user means. Their own entry wins a bare name over a built-in."""
        if entry := self.entries.get(identity_of(name)):
            return entry
        if builtin := self.builtins.get(builtin_id(name)):
            return builtin
        titled = [e for e in self.entries.values() if identity_of(e.name) == identity_of(name)]
        return titled[0] if len(titled) == 1 else None

    def spelling(self, provider: Provider) -> str:
        """The name by which `named` finds this provider."""
        shadowed = not provider.is_entry and identity_of(provider.identity) in self.entries
        return f"builtin:{provider.identity}" if shadowed else provider.identity

    def providers(self) -> list[Provider]:
        return [*self.entries.values(), *self.builtins.values()]


def unnamed(base_url: str, api_mode: ApiMode = "chat_completions") -> Provider:
    quirks = quirks_at(base_url)
    return Provider(UNNAMED, base_url, api_mode=api_mode, local=True, priced=False, quirks=quirks)
