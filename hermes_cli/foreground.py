"""Being able to give the shell back, and carry on without it.

A shell waits for the process that it started, and a process with threads cannot safely fork. So
a command that may detach forks first. The child does all the work. The parent stands in for it: it
passes signals on, exits with the code that it is told, and takes the child with it if it is killed.
For that it becomes a `/bin/sh`, which needs an eighth of Python's memory.
"""

import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

ENDING_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)
# `wait` knows only the shell's own jobs, so the code comes as a line. A child that sends none was
# killed. A trap ends `read` early, and the shell reaps the child while it waits for `sleep`.
_STAND_IN = """
exec 2>/dev/null
child=$1 killed=137
shift
for number; do trap "kill -$number $child; killed=$((128 + number)) again=yes" $number; done
while again=; ! read -r code detached && [ "$again" ]; do :; done
trap '' "$@"
[ "$detached" ] || while kill -0 $child; do sleep 0.002; done
exit ${code:-$killed}
"""
_to_parent: int | None = None
"""The pipe on which the parent waits for its exit code, for as long as it does."""


def fork() -> None:
    """Returns only in the child, which must end through `end`. Call it before any thread starts."""
    global _to_parent
    from_child, to_parent = os.pipe()
    from_parent, to_child = os.pipe()
    # Ctrl+C can reach the child twice, and a second KeyboardInterrupt would print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if child := os.fork():
        _stand_in_for(child, from_child, to_child)
    os.close(from_child)
    os.close(to_child)
    _to_parent = to_parent
    import threading  # Commands that do not fork start sooner without it.

    threading.Thread(target=_die_with_parent, args=(from_parent,), daemon=True).start()


def _stand_in_for(child: int, from_child: int, to_child: int) -> NoReturn:
    for number in ENDING_SIGNALS:
        signal.signal(number, signal.SIG_DFL)  # A shell cannot trap what it finds ignored.
    os.dup2(from_child, 0)
    for kept in (0, to_child):
        os.set_inheritable(kept, True)
    # tmux names its window after the first word, and BusyBox picks a program by the last.
    name = "hermes-tui /bin/sh"
    argv = [name, "-c", _STAND_IN, "sh", str(child), *map(str, ENDING_SIGNALS)]
    os.execve("/bin/sh", argv, {"PATH": os.defpath})


def _die_with_parent(from_parent: int) -> None:
    os.read(from_parent, 1)  # Nothing is ever written, so this returns when the parent ends.
    if _to_parent is not None:
        signal.raise_signal(signal.SIGKILL)


def end(code: int) -> NoReturn:
    """End this process at once, and the parent if one waits for it."""
    if _to_parent is not None:
        with suppress(OSError):
            os.write(_to_parent, b"%d\n" % code)
    os._exit(code)


def give_back(code: int) -> None:
    """Let go of the terminal, and have the parent exit with `code`."""
    global _to_parent
    assert _to_parent is not None
    with suppress(OSError):
        sys.stdout.flush()
    os.setsid()
    with open(os.devnull, "r+b") as nothing:
        for stream in (0, 1, 2):
            os.dup2(nothing.fileno(), stream)
    to_parent, _to_parent = _to_parent, None
    try:
        os.write(to_parent, b"%d detached\n" % code)
    except BrokenPipeError:  # The parent was killed just now.
        signal.raise_signal(signal.SIGKILL)
    os.close(to_parent)
