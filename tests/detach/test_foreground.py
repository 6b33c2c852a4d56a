"""The parent that stands in for a command which may detach."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from hermes_cli.foreground import ENDING_SIGNALS

from ..support.home import alive, until

PRELUDE = """
import os, signal, sys
from hermes_cli import foreground
for number in foreground.ENDING_SIGNALS:
    signal.signal(number, signal.SIG_IGN)  # As under nohup, or after a script's `&`.
foreground.fork()
def say(received, _):
    print(received, flush=True)
for number in foreground.ENDING_SIGNALS:
    signal.signal(number, say)
print(os.getpid(), flush=True)
for line in sys.stdin:
    exec(line)
"""


def catches(pid, number):
    caught = Path(f"/proc/{pid}/status").read_text().partition("SigCgt:")[2].split()[0]
    return int(caught, 16) >> (number - 1) & 1


@contextmanager
def forked():
    """The parent, once it waits, and the id of its child, which runs the lines that it is sent."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", PRELUDE], **pipes) as parent:
        child = int(parent.stdout.readline())
        try:
            until(lambda: all(catches(parent.pid, number) for number in ENDING_SIGNALS))
            yield parent, child
        finally:
            parent.kill()
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)


@pytest.mark.parametrize("code", [0, 1, 10, 130, 255])
def test_the_parent_exits_with_the_child_s_code_once_the_child_is_gone(code):
    with forked() as (parent, child):
        parent.stdin.write(b"foreground.end(%d)\n" % code)
        assert parent.wait() == code and not Path(f"/proc/{child}").exists()


def test_every_signal_is_passed_on_and_the_child_has_the_last_word():
    with forked() as (parent, _):
        for number in 2 * ENDING_SIGNALS:
            parent.send_signal(number)
            assert int(parent.stdout.readline()) == number
        parent.stdin.write(b"foreground.end(3)\n")
        assert parent.wait() == 3


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_signal_that_ends_the_child_outright_shows_in_the_code(number):
    with forked() as (parent, _):
        parent.stdin.write(b"signal.signal(%d, signal.SIG_DFL); say(0, 0)\n" % number)
        parent.stdout.readline()
        parent.send_signal(number)
        assert parent.wait() == 128 + number


def test_a_killed_child_is_no_success():
    with forked() as (parent, child):
        os.kill(child, signal.SIGKILL)
        assert parent.wait() == 137


def test_a_killed_parent_takes_the_child_with_it():
    with forked() as (parent, child):
        parent.kill()
        until(lambda: not alive(child))


def test_a_child_that_gives_the_shell_back_goes_on(tmp_path):
    with forked() as (parent, _):
        os.mkfifo(pipe := tmp_path / "pipe")
        go_on = f"os.write(os.open({str(pipe)!r}, os.O_WRONLY), b'still here')"
        parent.stdin.write(f"print('last'); foreground.give_back(7); {go_on}\n".encode())
        assert parent.wait() == 7 and parent.stdout.read() == b"last\n"
        assert pipe.read_text() == "still here"


def test_the_parent_is_no_python():
    with forked() as (parent, _):
        assert Path(f"/proc/{parent.pid}/exe").samefile("/bin/sh")
