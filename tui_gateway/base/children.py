"""Processes that we start. They never touch the terminal, and none outlives us.

Each gets a session of its own and a tag in its environment. One watchdog holds a pipe from us;
when that closes, however we died, it kills the process groups and everything that has the tag,
which also catches a descendant that left its group.
"""

import asyncio
import codecs
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

TAG = "HERMES_TUI_JOB"
_WATCHDOG = """
trap '' HUP INT TERM
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
# A process shows no environment while it execs, so after any kill two looks must find nothing.
found=$groups
for round in 1 2 3 4 5 6; do
  before=$found
  found=$(printf '%s\\n' /proc/[0-9]*/environ | xargs grep -lsaF "$0")
  [ -n "$before$found" ] || break
  for file in $found; do pid=${file#/proc/}; kill -s KILL "${pid%/environ}"; done
done
"""


def _watchdog(tag: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, f"{TAG}={tag}"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        cwd="/",
        env={"PATH": os.defpath},
        start_new_session=True,
    )


class Child:
    def __init__(self, process: subprocess.Popen[bytes], tag: str) -> None:
        self.process, self._tag = process, tag

    @property
    def exited(self) -> bool:
        return self.process.poll() is not None

    async def wait(self) -> int:
        delay = 0.0002
        while (status := self.process.poll()) is None:
            await asyncio.sleep(delay)
            delay = min(delay * 2, 0.05)
        return status

    async def output(self, errors: str = "replace") -> AsyncIterator[str]:
        """Its output and errors, until it exits. What it left running is not waited for."""
        assert self.process.stdout
        loop, pipe = asyncio.get_running_loop(), self.process.stdout.fileno()
        decode = codecs.getincrementaldecoder("utf-8")(errors).decode
        os.set_blocking(pipe, False)
        readable = asyncio.Event()
        left_over = 0
        try:
            while left_over < 2**20:
                exited = self.exited
                try:
                    if not (data := os.read(pipe, 2**18)):
                        break
                    left_over += len(data) * exited
                    yield decode(data)
                    await asyncio.sleep(0)
                except BlockingIOError:
                    if exited:
                        break
                    readable.clear()
                    loop.add_reader(pipe, readable.set)
                    timer = loop.call_later(0.25, readable.set)
                    try:
                        await readable.wait()
                    finally:
                        timer.cancel()
                        loop.remove_reader(pipe)
            yield decode(b"", True)
        finally:
            loop.add_reader(pipe, self._discard, loop)

    def _discard(self, loop: asyncio.AbstractEventLoop) -> None:
        """Keep a background job's pipe open and empty, so that writing to it does no harm."""
        assert self.process.stdout
        with suppress(BlockingIOError):
            if not os.read(self.process.stdout.fileno(), 2**16):
                loop.remove_reader(self.process.stdout.fileno())
                self.process.stdout.close()

    @property
    def takes_input(self) -> bool:
        return bool(self.process.stdin and not self.process.stdin.closed)

    async def send(self, data: bytes) -> None:
        """Raises BrokenPipeError if it reads no more."""
        while data:
            if not self.process.stdin or self.process.stdin.closed:
                raise BrokenPipeError
            os.set_blocking(pipe := self.process.stdin.fileno(), False)
            try:
                data = data[os.write(pipe, data) :]
            except BlockingIOError:
                await asyncio.sleep(0.01)

    def close_input(self) -> None:
        if self.process.stdin:
            self.process.stdin.close()

    async def kill(self, grace: float = 0) -> None:
        """End it and all its descendants. With `grace`, it first has that long to end itself."""
        if grace:
            with suppress(ProcessLookupError, PermissionError, TimeoutError):
                os.killpg(self.process.pid, signal.SIGTERM)
                await asyncio.wait_for(self.wait(), grace)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        await self.kill_descendants()
        await self.wait()

    async def kill_descendants(self) -> None:
        """Safe long after it has exited, when its id may be another process's."""
        await asyncio.to_thread(_watchdog(self._tag).communicate)


class Children:
    def __init__(self) -> None:
        self._tag = os.urandom(8).hex()
        self._count = 0
        self._groups: list[subprocess.Popen[bytes]] = []
        self._watchdog: subprocess.Popen[bytes] | None = None

    def tagged(self, env: Mapping[str, str]) -> dict[str, str]:
        """The environment for a process that a library starts for us."""
        self._watchdog = self._watchdog or _watchdog(self._tag)
        self._count += 1
        return {**env, TAG: f"{self._tag}-{self._count}."}

    async def start(
        self, argv: Sequence[str], cwd: Path, env: Mapping[str, str], feed: bytes = b"",
        *, takes_input: bool = False,
    ) -> Child:  # fmt: skip
        """Raises OSError if it cannot be run. Its standard input is `feed`, or what it is sent."""
        import tempfile

        env = self.tagged(env)
        with tempfile.TemporaryFile() if feed else open(os.devnull, "rb") as stdin:
            if feed:
                os.pwrite(stdin.fileno(), feed, 0)
            process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE if takes_input else stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
        self._groups = [*filter(_group_lives, self._groups), process]
        assert self._watchdog and self._watchdog.stdin
        with suppress(BrokenPipeError):
            self._watchdog.stdin.write(b"%s\n" % b" ".join(b"%d" % p.pid for p in self._groups))
        return Child(process, env[TAG])

    def close(self) -> None:
        if self._watchdog:
            live = b" ".join(b"%d" % p.pid for p in self._groups if _group_lives(p))
            self._watchdog.communicate(live + b"\n")
            self._watchdog = None
        for process in self._groups:
            process.poll()


def _group_lives(process: subprocess.Popen[bytes]) -> bool:
    process.poll()
    try:
        os.killpg(process.pid, 0)
    except (ProcessLookupError, PermissionError):
        return False
    return True
