"""MCP servers. Each lives in a task of its own, and its death costs only its tools."""

import asyncio
import os
import re
from collections.abc import Callable
from hashlib import sha256
from importlib import import_module, metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sessions.errors import InputError
from sessions.jsontext import Json, dumps
from sessions.text import one_line

from ..children import Children
from ..config.schema import Config, McpServer
from ..providers.provider import expand, unset
from ..secrets import Secrets
from .output import ToolError

if TYPE_CHECKING:
    from mcp import Client


def tool_name(server: str, tool: str) -> str:
    name = f"mcp__{server}__{tool}"
    plain = re.sub("[^a-zA-Z0-9_-]", "_", name)
    return (
        name
        if plain == name and len(name) <= 64
        else f"{plain[:57]}_{sha256(name.encode()).hexdigest()[:6]}"
    )


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return (
        "it did not answer in time"
        if isinstance(error, TimeoutError)
        else str(error) or type(error).__name__
    )


def _as_text(part: Any) -> str:
    inner = getattr(part, "resource", part)
    if part.type == "resource_link":
        return f"{part.name}: {part.uri}"
    return str(getattr(inner, "text", f"[{part.type} left out]"))


class Connection:
    def __init__(
        self, name: str, server: McpServer, config: Config, children: Children, folder: Path
    ) -> None:
        self.name, self.server = name, server
        self.tools: list[Json] | None = None
        """Sorted by name; None until the server has first answered."""
        self.problem = ""
        self.report: Callable[[str], None] = lambda _: None
        self._env, self._secrets = config.env, Secrets(config)
        self._children, self._folder = children, folder
        self._originals: dict[str, str] = {}
        self._start()

    def _start(self) -> None:
        self.problem = ""
        self._client: Client | None = None
        self._settled, self._ended = asyncio.Event(), asyncio.Event()
        self._task = asyncio.ensure_future(self._live())

    async def settled(self) -> None:
        await self._settled.wait()

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task], timeout=3)

    def _expanded(self, text: str) -> str:
        if missing := unset(text, self._env):
            raise InputError(f"the variable {missing} is not set")
        return expand(text, self._env)

    async def _live(self) -> None:
        try:
            await asyncio.to_thread(import_module, f"{__package__}.mcp_transports")
            from mcp import Client, Implementation

            us = Implementation(name="hermes-tui", version=metadata.version("hermes-tui"))
            async with (
                asyncio.timeout(self.server.startup_timeout) as limit,
                Client(self._transport(), client_info=us) as client,
            ):
                await self._list(client)
                limit.reschedule(None)
                self._client = client
                self._settled.set()
                await self._ended.wait()
        except Exception as error:  # The SDK raises groups of whatever its transports do.
            self._fail(_cause(error))
        finally:
            self._client = None
            self._settled.set()

    def _fail(self, why: str) -> None:
        if not self.problem:
            what = "stopped" if self._client else "did not start"
            detail = one_line(self._secrets.redact(why), 300)
            self.problem = f"The MCP server {self.name} {what}" + (f": {detail}" if detail else ".")
            self.report(self.problem)
        self._ended.set()

    def _transport(self) -> Any:
        from . import mcp_transports

        server, expanded = self.server, self._expanded
        if server.url:
            headers = {name: expanded(value) for name, value in server.headers.items()}
            return mcp_transports.http(expanded(server.url), headers, server.timeout, self._fail)
        words = [server.command] if isinstance(server.command, str) else server.command
        own = {name: expanded(value) for name, value in server.env.items()}
        return mcp_transports.stdio(
            [os.path.expanduser(expanded(word)) for word in (*words, *server.args)],
            self._folder / os.path.expanduser(server.cwd),
            self._children.tagged({**self._secrets.child_env, **own}),
            self._fail,
        )

    async def _end_if_dead(self) -> None:
        """A call can fail on a server that is well, so ask it something else."""
        try:
            if self._client and not self.problem:
                async with asyncio.timeout(5):
                    await self._client.list_tools(cache_mode="bypass")
        except Exception as error:
            self._fail(_cause(error))

    async def _list(self, client: "Client") -> None:
        tools, cursor = {}, None
        for _ in range(100 if client.server_capabilities.tools else 0):
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                name = tool_name(self.name, tool.name)
                self._originals[name] = tool.name
                parameters = {"type": "object", "properties": {}, **tool.input_schema}
                tools[name] = {
                    "name": name,
                    "description": tool.description or "",
                    "parameters": parameters,
                }
            if not (cursor := page.next_cursor):
                break
        self.tools = [tools[name] for name in sorted(tools)]

    async def call(self, name: str, arguments: Json) -> str:
        if self.problem:  # One fresh start for each call that finds it dead.
            await self.close()
            self._start()
        await self.settled()
        if self._client is None or name not in self._originals:
            raise ToolError(self.problem or f"The MCP server {self.name} no longer has this tool.")
        try:
            result = await self._client.call_tool(
                self._originals[name], arguments, self.server.timeout
            )
        except Exception as error:
            await self._end_if_dead()
            raise ToolError(self.problem or f"{self.name}: {_cause(error)}") from error
        text = "\n".join(map(_as_text, result.content))
        if not text and result.structured_content is not None:
            text = dumps(result.structured_content)
        if result.is_error:
            raise ToolError(text)
        return text


class Hub:
    """One connection for each configured server, shared by all sessions."""

    def __init__(self, children: Children, folder: Path) -> None:
        self._children, self._folder = children, folder
        self._connections: dict[str, Connection] = {}

    def connect(self, config: Config) -> list[Connection]:
        servers = config.mcp_servers
        keys = {dumps([name, servers[name]]): name for name in sorted(servers)}
        for key, name in keys.items():
            if key not in self._connections:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._connections[key] = Connection(
                    name, servers[name], config, self._children, self._folder
                )
        return [self._connections[key] for key in keys]

    async def close(self) -> None:
        closing, self._connections = self._connections.values(), {}
        await asyncio.gather(*(connection.close() for connection in closing))
