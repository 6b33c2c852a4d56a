"""Model servers that we start on demand, wait for, and stop when we do."""

import asyncio
import re
import socket
import time
from collections.abc import Callable, Mapping
from importlib.util import find_spec
from pathlib import Path

from msgspec.structs import replace

from sessions.errors import InputError
from sessions.files import private_folder, write_atomic
from sessions.text import one_line

from ..base.children import Child, Children
from ..base.install import missing_extra
from ..base.provider import Provider
from ..base.urls import server
from ..config.secrets import Redactor, Secrets
from ..wire.failures import Failure
from ..wire.transport import Transport
from .discovery import answering, listed

START_SECONDS = 1800
"""Long enough for a first download."""
_LOG_CHARS = 64 * 1024


class _Running:
    def __init__(self, child: Child, provider: Provider, log: Path, secrets: Secrets) -> None:
        self.child, self.provider, self.log = child, provider, log
        self.output = ""
        self.ready = False
        self.reading = asyncio.ensure_future(self._read(Redactor(secrets)))

    async def _read(self, redactor: Redactor) -> None:
        async for text in self.child.output():
            self.output = (self.output + redactor.feed(text))[-_LOG_CHARS:]

    def lines(self, count: int) -> list[str]:
        lines = [line for line in self.output[-4000:].splitlines() if line.strip()]
        return [one_line(line, 300) for line in lines[-count:]]


def _command(provider: Provider, model: str, env: Mapping[str, str]) -> list[str]:
    return [provider.expand(word, env).replace("{model}", model) for word in provider.command]


class Launcher:
    def __init__(self, children: Children, transport: Transport, logs: Path) -> None:
        self._children, self._transport, self._logs = children, transport, logs
        self._running: dict[str, tuple[list[str], _Running]] = {}
        self._starting = asyncio.Lock()

    async def ready(
        self,
        provider: Provider,
        model: str,
        key: str,
        secrets: Secrets,
        env: Mapping[str, str],
        progress: Callable[[str], None],
    ) -> Provider:
        """`provider` at the address where its server now answers."""
        if not provider.command:
            return provider
        command = _command(provider, model, env)
        async with self._starting:
            started, running = self._running.get(provider.identity, (None, None))
            if running and (started != command or running.child.exited):
                await self._running.pop(provider.identity)[1].child.kill()
                running = None
            if running is None:
                if server(provider.base_url)[1] and await answering([provider]):
                    return provider
                running = await self._start(provider, command, secrets)
                self._running[provider.identity] = command, running
            if not running.ready:
                try:
                    await self._wait(running, key, progress)
                finally:
                    progress("")
            return replace(provider, base_url=running.provider.base_url)

    def serves_another(self, provider: Provider, model: str, env: Mapping[str, str]) -> bool:
        """Whether `ready` would first stop a server, which another session may be using."""
        started, running = self._running.get(provider.identity, (None, None))
        alive = running is not None and not running.child.exited
        return alive and started != _command(provider, model, env)

    async def close(self) -> None:
        for _, running in self._running.values():
            await running.child.kill()
            await running.reading

    async def _start(self, provider: Provider, command: list[str], secrets: Secrets) -> _Running:
        if provider.identity == "local" and not (find_spec("transformers") and find_spec("torch")):
            raise missing_extra("The local model", "local")
        port = server(provider.base_url)[1]
        if not port:
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            provider = replace(
                provider, base_url=re.sub(r":0\b", f":{port}", provider.base_url, count=1)
            )
        argv = [word.replace("{port}", str(port)) for word in command]
        argv = [str(Path.home()) + word[1:] if word.startswith("~/") else word for word in argv]
        try:
            # Not in the project: nothing in a repository may decide what runs.
            child = await self._children.start(argv, private_folder(self._logs), secrets.child_env)
        except OSError as error:
            raise InputError(
                f"Cannot run {argv[0]} for {provider.identity}: {error.strerror}. Install it, or "
                "correct `command` in config.toml."
            ) from error
        log = self._logs / (re.sub(r"\W", "-", provider.identity) + ".log")
        return _Running(child, provider, log, secrets)

    async def _wait(self, running: _Running, key: str, progress: Callable[[str], None]) -> None:
        provider, deadline = running.provider, time.monotonic() + START_SECONDS
        while not running.child.exited and time.monotonic() < deadline:
            progress(": ".join([f"Starting {provider.identity}", *running.lines(1)]))
            if await answering([provider]):
                try:
                    await listed(self._transport, provider, key)
                    running.ready = True
                except Failure as failure:  # llama.cpp answers 503 while it loads.
                    running.ready = not re.match("HTTP 503|cannot connect|no data", str(failure))
                if running.ready:
                    return
            await asyncio.sleep(0.1)
        how = "stopped" if running.child.exited else f"gave no answer in {START_SECONDS} s"
        await running.child.kill()
        await asyncio.wait([running.reading], timeout=1)
        write_atomic(running.log, running.output.encode(), 0o600)
        end = " | ".join(running.lines(6)) or "(empty)"
        raise Failure("start", f"its server {how} while starting. {running.log} ends: {end}")
