"""A throwaway installation: a home, a project, and ways to use the program on them."""

import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import tomli_w

from tui_gateway import protocol as p
from tui_gateway.providers.identity import Choice
from tui_gateway.server import SessionServer

COMMAND = [sys.executable, "-m", "hermes_cli"]
SHARED = Path(__file__).parents[3] / "shared"


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out waiting"
        time.sleep(0.01)
    return value


async def soon(condition, seconds=30):
    async with asyncio.timeout(seconds):
        while not (value := condition()):
            await asyncio.sleep(0.005)
    return value


def alive(pid):
    try:
        return Path(f"/proc/{int(pid)}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


class Chat:
    """A client of the session server that keeps every event."""

    def __init__(self, server, opened):
        self.server, self.session = server, opened.session
        self.events = list(opened.notices)
        self.verdicts = []
        self.session.listener = self._hear

    def _hear(self, event):
        self.events.append(event)
        if isinstance(event, p.ApprovalNeeded) and self.verdicts:
            self.session.send(p.Answer(event.approval, *self.verdicts.pop(0).split(":")))

    def heard(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    @property
    def notices(self):
        return "\n".join(notice.text for notice in self.heard(p.Notice))

    @property
    def messages(self):
        return self.session.history.messages

    @property
    def results(self):
        return [message for message in self.messages if message.role == "tool"]

    @property
    def id(self):
        return self.session.row.id

    async def do(self, command):
        self.session.send(command)
        await self.session.settled()
        return next(reversed(self.heard(p.RunEnded)), None)

    async def ask(self, text="hi"):
        return await self.do(p.Prompt(text))

    async def close(self):
        await self.server.close()


class Home:
    def __init__(self, root):
        self.root = root = Path(root).resolve()
        self.folder, self.project = root / "hermes", root / "project"
        for folder in (self.folder, self.project / ".git", root / "user"):
            folder.mkdir(parents=True)
        self.env = {
            "HOME": str(root / "user"),
            "HERMES_TUI_HOME": str(self.folder),
            "HERMES_TUI_PROBE": "",
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
        }
        self.servers = []

    def configure(self, **tables):
        tables["retry"] = {"base_delay": 0, **tables.get("retry", {})}
        (self.folder / "config.toml").write_text(tomli_w.dumps(tables))

    def use(self, endpoint, entry=None, **tables):
        """One entry, `custom:lab`, as the default."""
        lab = {"base_url": endpoint.url, "api_key": "sk-lab-secret", **(entry or {})}
        tables["providers"] = {"lab": lab, **tables.get("providers", {})}
        self.configure(**{"model": {"provider": "custom:lab", "default": "m"}, **tables})

    def server(self):
        self.servers.append(SessionServer(self.env))
        return self.servers[-1]

    def chat(self, ref=None, approve=None, cwd=None, attended=True, **choice):
        server = self.server()
        row = server.store.find(ref) if ref else None
        return Chat(
            server,
            server.open(cwd or self.project, row, Choice(**choice), approve, attended=attended),
        )

    async def reopen(self, chat, **options):
        await chat.close()
        return self.chat(chat.id, **options)

    def start(self, *args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {**pipes, "cwd": self.project, "env": self.env, "text": True, **options}
        return subprocess.Popen([*COMMAND, *map(str, args)], **options)

    def run(self, *args, code=0, stdin=None, **options):
        process = self.start(*args, stdin=subprocess.PIPE, **options)
        out, err = process.communicate(stdin, timeout=200)
        assert "Traceback" not in err
        assert process.returncode == code, err
        return subprocess.CompletedProcess(args, code, out, err)

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout.splitlines()[-1])

    def write(self, name, content):
        path = self.project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def load(self, *records):
        from sessions import record_json
        from sessions import records as stored

        server = self.server()
        for record in records:
            stored.save(server.store, record_json.from_json({"cwd": str(self.project), **record}))

    def on_disk(self, but=("config.toml", "credentials.toml")):
        """Read by another process: opening the store here would drop this process's locks on it."""
        files = [f for f in self.folder.rglob("*") if f.is_file() and f.name not in but]
        return subprocess.run(["cat", os.devnull, *files], capture_output=True).stdout


def exchange(*texts):
    return [
        {"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)
    ]
