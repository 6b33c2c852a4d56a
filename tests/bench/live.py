"""Sessions that another process hosts."""

import statistics

from ..support.home import until
from ..support.terminal import Terminal, end_processes_of, processes_of
from .timing import SIZE, command, cpu, echo, import_long, timed


def opened(home, ref, shown):
    """Seconds, and the window's CPU seconds, until it shows the session."""
    with Terminal(home, "-r", ref, size=SIZE) as terminal:
        return terminal.see(shown) - terminal.started, cpu(terminal)


def attaching(home, size):
    import_long(home, size)
    plain = home.run("session", "fork", "long").stdout.strip()
    try:
        with Terminal(home, "-r", "long", size=SIZE) as terminal:
            terminal.ready()
            terminal.idle(2)
            timed(terminal, "run-slow-100\r", "Part 0")
            yield "key echo in the host, ms", echo(terminal) * 1000
            terminal.send("\x03/detach\r")
            terminal.exited()
        # In turns, so that both meet the same load. The status line comes with the first frame.
        pairs = [[opened(home, ref, "custom:lab") for ref in (plain, "long")] for _ in range(25)]
        for at, unit in enumerate(("s", "CPU s")):
            yield f"plain resume, {unit}", statistics.median(resume[at] for resume, _ in pairs)
            yield f"attach, {unit}", statistics.median(attach[at] for _, attach in pairs)
        yield "attach over resume", statistics.median(a[0] / r[0] for r, a in pairs)
        with Terminal(home, "-r", "long", size=SIZE) as terminal:
            terminal.see("attached")
            terminal.idle(2)
            yield "key echo when attached, ms", echo(terminal) * 1000
            assert "Working" in terminal.text
    finally:
        end_processes_of(home)


def detached(home, size):
    import_long(home, size)
    try:
        yield (
            "--detach, s",
            command(home, "-r", "long", "-p", "run-slow-100", "--detach", times=1)[0],
        )
        yield "list --live, s", command(home, "session", "list", "--live")[0]
        yield "send, s", command(home, "session", "send", "long", "more", times=1)[0]
        yield "stop, s", command(home, "session", "stop", "long", times=1)[0]
        until(lambda: not processes_of(home))
        home.run("-r", "long", "-p", "run-short-1", "--detach")
        yield "wait, s", command(home, "session", "wait", "long", times=1)[0]
        until(lambda: not processes_of(home))
        yield "wait after the end, s", command(home, "session", "wait", "long")[0]
    finally:
        end_processes_of(home)


SCENARIOS = {
    "attach": ("A session that is live elsewhere, messages", 2000, attaching),
    "detach": ("A detached run, messages", 3500, detached),
}
