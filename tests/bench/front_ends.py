"""One prompt through every front end."""

from contextlib import contextmanager, nullcontext
from functools import partial, wraps

from .inputs import END, SCRIPTED
from .timing import attached, children_cpu, command, cpu, over_acp, timed, warmed


def everywhere(home, prompt, afresh=nullcontext):
    """Each front end's run is inside `afresh()`."""
    for name, window in (("window", warmed), ("attached", attached)):
        with afresh(), window(home) as terminal:
            timed(terminal, prompt, prompt)
            before = sum(map(cpu, terminal.windows))
            yield f"{name}, s", timed(terminal, "\r", END)
            yield f"{name}, CPU s", sum(map(cpu, terminal.windows)) - before
    with afresh():
        before = children_cpu()
        seconds, peak = command(home, "-p", prompt, times=1)
        yield "-p, s", seconds
        yield "-p and its children, CPU s", children_cpu() - before
        yield "-p, MB", peak
    with afresh():
        yield "ACP, s", over_acp(home, prompt)


def answering(name):
    """The scenario of a reply or a run that the model server makes up."""

    def scenario(home, size):
        home.write("f", "text\n" * 50)
        return everywhere(home, f"run-{name}-{size}")

    return scenario


def scripted(work):
    """Makes a scenario of a generator that sets up, yields the model's replies, and checks."""

    @contextmanager
    def afresh(home, size):
        with contextmanager(work)(home, size) as replies:
            home.endpoint.script(replies)
            yield

    @wraps(work)
    def scenario(home, size):
        return everywhere(home, SCRIPTED, partial(afresh, home, size))

    return scenario
