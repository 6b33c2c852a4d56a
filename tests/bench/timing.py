"""Timing the real program: as a command, in its window, and over ACP."""

import asyncio
import json
import os
import resource
import select
import statistics
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..support.terminal import Terminal
from ..test_acp import editor
from .inputs import END, ROUTE, conversation

SIZE = (120, 40)


class Stall(NamedTuple):
    seconds: float
    cpu: float
    """What the loop's own thread used. For the rest it was blocked, or waiting for its turn."""
    cause: str


def cpu(terminal):
    tasks = Path(f"/proc/{terminal.worker}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def children_cpu():
    """Of the processes that have ended."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def command(home, *args, times=3):
    """Median seconds, and peak megabytes."""
    runs = []
    for _ in range(times):
        started = time.monotonic()
        process = home.start(*args, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        peak = 0
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2]
            peak = max(peak, int(status.split()[0]) if status else 0)
            time.sleep(0.002)
        assert process.returncode == 0, args
        runs.append((time.monotonic() - started, peak / 1024))
    return statistics.median_low(runs)


def import_long(home, size):
    record = {"id": "long", **ROUTE, "cwd": str(home.project), "messages": conversation(size)}
    return command(home, "session", "import", home.write("record", json.dumps(record)), times=1)[0]


def opening(home, shown, *args):
    times = []
    for _ in range(3):
        with Terminal(home, *args, size=SIZE) as terminal:
            times.append(terminal.see(shown) - terminal.started)
    return statistics.median(times)


@contextmanager
def warmed(home, *args):
    """A window that has finished starting. Its stalls, from the first frame on, join `home.stalls`."""
    file = home.root / f"stalls-{time.monotonic_ns()}"
    watched = [sys.executable, Path(__file__).with_name("watched.py"), file]
    with Terminal(home, *args, size=SIZE, command=watched) as terminal:
        ready = terminal.ready()
        terminal.windows = [terminal]
        terminal.idle(1.5)
        yield terminal
        terminal.idle(0.3)
    gaps = map(json.loads, file.read_text().splitlines())
    home.stalls += (Stall(*rest) for began, *rest in gaps if began >= ready)
    file.unlink()


@contextmanager
def attached(home):
    """A warmed window on a new session that another window hosts. Both are in its `windows`."""
    name, done = f"shared{time.monotonic_ns()}", threading.Event()
    home.load({"id": name, **ROUTE, "messages": conversation(2, 5)})

    def drain(host):
        while not done.is_set():
            if select.select([host.fd], [], [], 0.1)[0]:
                os.read(host.fd, 2**16)

    with warmed(home, "-r", name) as host:
        (draining := threading.Thread(target=drain, args=[host])).start()
        try:
            with warmed(home, "-r", name) as guest:
                guest.see("attached")
                guest.windows.append(host)
                yield guest
        finally:
            done.set()
            draining.join()


def idle_share(home, *args):
    """Percent of a core. The heartbeat would count, so this window has none."""
    with Terminal(home, *args, size=SIZE) as terminal:
        terminal.ready()
        terminal.idle(2)
        before = cpu(terminal)
        terminal.idle(3)
        return (cpu(terminal) - before) / 3 * 100


def timed(terminal, keys, shown):
    sent = terminal.send(keys)
    return terminal.see(shown, 200) - sent


def slash(terminal, line, shown):
    timed(terminal, line, f"│ {line}")
    return timed(terminal, "\r", shown)


def echo(terminal):
    """Median seconds from a key to its character in the composer."""
    echoes = []
    for count in range(1, 31):
        echoes.append(timed(terminal, "z", "│ " + "z" * count))
        terminal.idle(0.083)
    return statistics.median(echoes)


def in_the_window(home, prompt, *args):
    with warmed(home, *args) as terminal:
        timed(terminal, prompt, prompt)
        before = cpu(terminal)
        return timed(terminal, "\r", END), cpu(terminal) - before


def over_acp(home, prompt):
    async def ask():
        async with editor(home) as client:
            session = (await client.agent.new_session(cwd=str(home.project))).session_id
            await client.say(session)
            started = time.monotonic()
            await client.say(session, prompt)
            return time.monotonic() - started

    return asyncio.run(ask())
