"""Reading the config. Each mistake is named by file and key, and no message quotes a key."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sessions.errors import InputError

from ..base import urls
from ..base.builtins import BUILTINS, builtin_id, quirks_at
from ..base.paths import Paths
from ..base.provider import EFFORTS, Link, Provider, expand, identity_of, unset
from ..base.rules import Rule, tool_names
from ..protocol import McpServer, Ui
from . import schema
from .schema import BuiltinTable, Config, EntryTable, StoredKeys

S = TypeVar("S", bound=Struct)
MAX_BYTES = 4 * 2**20
_SECTIONS = [
    "model",
    "providers",
    "custom_providers",
    "builtins",
    "fallback",
    "retry",
    "permissions",
    "projects",
    "sandbox",
    "hooks",
    "mcp_servers",
    "agent",
    "ui",
]
_WORDS = ("api_mode", "approve", "phase", "reasoning", "theme", "tool_calls", "on_hangup")
_TYPES = {"object": "table", "str": "string", "int": "integer", "float": "number", " | null": ""}


class _Mistake(Exception):
    pass


def read_text(path: Path) -> str:
    """A settings file's text, with `\\n` line ends; "" if there is none."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(
                f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for settings."
            )
        return path.read_text(encoding="utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _toml(path: Path, text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it there.") from None


def load(paths: Paths, env: Mapping[str, str]) -> Config:
    return parse(read_text(paths.config), paths, env)


def parse(text: str, paths: Paths, env: Mapping[str, str]) -> Config:
    stored, tokens = _credentials(paths)
    try:
        raw = _keys(_toml(paths.config, text), _SECTIONS, "the top level")
        return replace(_config(raw, stored, env), mcp_tokens=tokens)
    except _Mistake as mistake:
        raise InputError(f"{paths.config}: {mistake}") from None


def _credentials(paths: Paths) -> tuple[dict[str, StoredKeys], dict[str, dict[str, str]]]:
    """The providers' keys, and the MCP servers' tokens."""
    raw = _toml(paths.credentials, read_text(paths.credentials))
    try:
        tokens = _tables(raw.pop("mcp", {}), "mcp")
        for name, table in tokens.items():
            if not all(isinstance(v, str) for v in _tables(table, f"mcp.{name}").values()):
                raise _Mistake(f"each value in [mcp.{name}] must be a string.")
        return {n: _table(StoredKeys, table, f"[{n}]") for n, table in raw.items()}, tokens
    except _Mistake as mistake:
        raise InputError(f"{paths.credentials}: {mistake}") from None


def _keys(raw: object, known: Iterable[str], where: str) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for name, value in _tables(raw, where).items():
        key = name.lower()
        if key not in known:
            from difflib import get_close_matches  # Only a mistake needs it, not each start.

            close = get_close_matches(key, list(known), 1)
            fix = f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}."
            raise _Mistake(f"unknown key {name!r} in {where}. {fix}")
        if key in table:
            raise _Mistake(f"{key} is given twice in {where}. Remove one.")
        table[key] = value.strip().lower() if key in _WORDS and isinstance(value, str) else value
    return table


def _tables(raw: object, where: str) -> dict[str, Any]:
    if not isinstance(raw, dict):
        raise _Mistake(f"{where} must be a table: a [heading] with `key = value` lines under it.")
    return raw


def _list(kind: type[S], raw: object, name: str) -> list[S]:
    if not isinstance(raw, list):
        raise _Mistake(f"{name} must be a list of tables. Write each heading as [[{name}]].")
    return [_table(kind, item, f"[[{name}]] number {n}") for n, item in enumerate(raw, 1)]


def _table(kind: type[S], raw: object, where: str) -> S:
    try:
        return msgspec.convert(_keys(raw, kind.__struct_fields__, where), kind)
    except msgspec.ValidationError as error:
        what, _, key = str(error).partition(" - at `$.")
        key = key.rstrip("`")
        for word, plain in _TYPES.items():
            what = re.sub(rf"(?<![a-z]){re.escape(word)}\b|\B{re.escape(word)}$", plain, what)
        if what.startswith("Invalid enum"):
            hint = repr(next(f.type for f in msgspec.structs.fields(kind) if f.name == key))
            what = "must be one of " + ", ".join(re.findall(r"'(\w+)'", hint))
        raise _Mistake(f"{where} {key}: {what.replace(' | null', '')}.") from None


def _config(raw: dict[str, Any], stored: dict[str, StoredKeys], env: Mapping[str, str]) -> Config:
    def section(kind: type[S], name: str) -> S:
        return _table(kind, raw[name], f"[{name}]") if name in raw else kind()

    def named(kind: type[S], name: str) -> dict[str, S]:
        tables = _tables(raw.get(name, {}), name).items()
        return {key: _table(kind, table, f"[{name}.{key}]") for key, table in tables}

    listed = _list(EntryTable, raw.get("custom_providers", []), "custom_providers")
    entries: dict[str, Provider] = {}
    for name, table in [*named(EntryTable, "providers").items(), *((t.name, t) for t in listed)]:
        entry = _entry(name, table, env)
        if entry.identity in entries:
            raise _Mistake(f"two entries have the identity {entry.identity}. Rename one of them.")
        entries[entry.identity] = entry
    builtins = {
        name: replace(p, base_url=expand(p.base_url, env).replace("//openai/", "/openai/"))
        for name, p in BUILTINS.items()
    }
    for name, settings in named(BuiltinTable, "builtins").items():
        if not (known := builtin_id(name)):
            raise _Mistake(f"[builtins.{name}] is not one of {', '.join(BUILTINS)}.")
        builtins[known] = _with_settings(builtins[known], settings)
    if url := env.get("COPILOT_PROVIDER_BASE_URL"):
        # Copilot's own-key mode. GitHub's token does not go there.
        builtins["copilot"] = replace(
            builtins["copilot"],
            base_url=url.rstrip("/"),
            model=env.get("COPILOT_MODEL", ""),
            keys=("${COPILOT_PROVIDER_API_KEY}",) if "COPILOT_PROVIDER_API_KEY" in env else (),
            backup_keys=(),
            key_command="",
        )
    config = Config(
        model=section(schema.ModelTable, "model"),
        entries=entries,
        builtins=builtins,
        fallback=tuple(_list(Link, raw.get("fallback", []), "fallback")),
        retry=section(schema.Retry, "retry"),
        permissions=section(schema.Permissions, "permissions"),
        projects=named(schema.Permissions, "projects"),
        sandbox=section(schema.Sandbox, "sandbox"),
        hooks=tuple(_list(schema.Hook, raw.get("hooks", []), "hooks")),
        mcp_servers=named(McpServer, "mcp_servers"),
        agent=section(schema.AgentTable, "agent"),
        ui=section(Ui, "ui"),
        stored=stored,
        env=env,
    )
    _check(config)
    return config


def _check(config: Config) -> None:
    if config.model.base_url and (why := urls.problem(config.model.base_url)):
        raise _Mistake(f"[model] base_url {why}.")
    if config.model.reasoning not in ("", *EFFORTS):
        raise _Mistake(f"[model] reasoning must be one of {', '.join(EFFORTS)}.")
    if unknown := set(config.agent.tools or ()) - set(tool_names()):
        raise _Mistake(f"[agent] tools: {min(unknown)!r} is not one of {', '.join(tool_names())}.")
    for path in config.sandbox.read:
        if not path.startswith(("/", "~")):
            raise _Mistake(f"[sandbox] read: {path!r} must start with / or ~.")
    for name, server in config.mcp_servers.items():
        if bool(server.command) == bool(server.url):
            raise _Mistake(f"[mcp_servers.{name}] needs either a command or a url.")
    for rules in (config.permissions, *config.projects.values()):
        for text in (*rules.allow, *rules.deny):
            try:
                Rule.parse(text)
            except ValueError as error:
                raise _Mistake(f"[permissions] {error}") from None


def _entry(name: str, table: EntryTable, env: Mapping[str, str]) -> Provider:
    identity = identity_of(name)
    if identity == "custom:" or not identity.isprintable():
        raise _Mistake('an entry has no usable name. Add one, as in name = "lab".')
    if table.base_url and table.api and not urls.same_url(table.base_url, table.api):
        raise _Mistake(f"{identity} has both base_url and api, and they differ. Keep one.")
    url = expand((table.base_url or table.api).strip(), env)
    if (url or table.api_mode != "copilot") and not unset(url, env) and (why := urls.problem(url)):
        raise _Mistake(f"base_url of {identity} {why}.")
    if table.like and not builtin_id(table.like):
        raise _Mistake(f"like of {identity} must be one of {', '.join(BUILTINS)}.")
    entry = Provider(
        identity,
        url.rstrip("/"),
        table.name or name,
        keys=() if url else BUILTINS["copilot"].keys,
        model="" if url or table.models else BUILTINS["copilot"].model,
        command=table.command,
        priced=not table.command,
        like=builtin_id(table.like),
        quirks=BUILTINS[builtin_id(table.like)].quirks if table.like else quirks_at(url),
    )
    return _with_settings(entry, table)


def _with_settings(provider: Provider, table: BuiltinTable) -> Provider:
    where = provider.identity
    if table.key_env and not re.fullmatch(r"[A-Za-z_]\w*", table.key_env):
        raise _Mistake(f"key_env of {where} must be a variable's name. A key goes in api_key.")
    if table.key_command and (table.api_key or table.key_env):
        raise _Mistake(f"{where} has key_command, and also api_key or key_env. Keep one.")
    changes = {
        name: value
        for name in BuiltinTable.__struct_fields__
        if name in Provider.__struct_fields__ and (value := getattr(table, name))
    }
    if keys := tuple(filter(None, (table.api_key, table.key_env and f"${{{table.key_env}}}"))):
        changes["keys"] = keys
    if isinstance(table.models, dict):
        changes["models"] = {m: limits.context_length or 0 for m, limits in table.models.items()}
    elif table.models:
        changes["models"] = dict.fromkeys(table.models, 0)
    if table.fallback is not None:
        changes["fallback"] = tuple(_list(Link, table.fallback, f"{where}.fallback"))
    if table.priced is not None:
        changes["priced"] = table.priced
    if table.warm is not None:
        changes["warm"] = table.warm
    return replace(provider, **changes)
