"""The real program in a real pseudo-terminal, with a screen to read."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time
from contextlib import suppress
from pathlib import Path

import pyte

from .home import COMMAND, alive, until

_UNKNOWN_TO_PYTE = re.compile(rb"\x1b\[[<>?][\d;]*(?:u|\$p)")


def _about(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def _pids():
    return [int(name) for name in os.listdir("/proc") if name.isdecimal()]


def children(parent):
    after_name = {pid: _about(pid, "stat").rpartition(b")")[2].split() for pid in _pids()}
    return [pid for pid, fields in after_name.items() if fields and int(fields[1]) == parent]


def processes_of(home):
    """All that a test has started on `home` and that still runs, whoever its parent is by now."""
    mark = os.fsencode(f"HERMES_TUI_HOME={home.folder}")
    using = (pid for pid in _pids() if mark in _about(pid, "environ").split(b"\0"))
    return [pid for pid in using if pid != os.getpid()]


def end_processes_of(home):
    for pid in processes_of(home):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def _stands_in(pid):
    return _about(pid, "cmdline").startswith(b"hermes-tui ")


class Terminal:
    def __init__(self, home, *args, size=(100, 30), env=None, command=COMMAND):
        self.screen = pyte.Screen(*size)
        self._stream = pyte.ByteStream(self.screen)
        self.output = bytearray()
        self.fd, self._child = os.openpty()
        self._set_size(*size)
        self.started = self.seen = time.monotonic()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command, *args],
            stdin=self._child, stdout=self._child, stderr=self._child,
            cwd=home.project, env={**home.env, **(env or {})},
        )  # fmt: skip

    def _set_size(self, columns, rows):
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self._set_size(columns, rows)

    @property
    def text(self):
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return "\n".join(
            "".join(row[x].data for x in range(self.screen.columns)).rstrip() for row in rows
        )

    @property
    def worker(self):
        """The id of the window's own process, which the one that was started forks."""
        (pid,) = children(self.process.pid)
        return pid

    @property
    def echoing(self):
        return bool(termios.tcgetattr(self.fd)[3] & termios.ECHO)

    def read(self, seconds=0.02):
        data = b""
        while select.select([self.fd], [], [], 0 if data else seconds)[0]:
            data += os.read(self.fd, 2**16)
            self.seen = time.monotonic()
        self.output += data
        self._stream.feed(_UNKNOWN_TO_PYTE.sub(b"", data))
        return bool(data)

    def wait(self, condition, seconds=30):
        """Returns when the output that made `condition` true arrived."""
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"timed out on this screen:\n{self.text}"
            self.read()
        return self.seen

    def see(self, text, seconds=30):
        return self.wait(lambda: text in self.text, seconds)

    def ready(self):
        return self.see("╭")

    def send(self, keys):
        sent = time.monotonic()
        os.write(self.fd, keys.encode())
        return sent

    def idle(self, seconds):
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            self.read(left)

    def stop_output(self):
        """From now on, a write to it blocks."""
        termios.tcflow(self._child, termios.TCOOFF)

    def hang_up(self):
        """As when its window is closed. Reading it gives nothing from then on."""
        silent, line = os.openpty()
        os.dup2(line, self._child, inheritable=False)
        os.close(line)
        os.dup2(silent, self.fd, inheritable=False)
        os.close(silent)

    def exited(self):
        self.wait(lambda: self.process.poll() is not None)
        self.idle(0.1)
        return self.process.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            forked = children(self.process.pid) if _stands_in(self.process.pid) else []
            self.process.send_signal(signal.SIGKILL)
            self.process.wait()
            until(lambda: not any(map(alive, forked)))
        os.close(self.fd)
        os.close(self._child)
