"""Snapshots, and seeing and taking back what a run changed."""

from functools import partial

from ..support.endpoint import use
from .front_ends import scripted
from .inputs import END, SCRIPTED, commit_all, git, make_files
from .timing import attached, children_cpu, command, slash, warmed


def undoing(home, size):
    with warmed(home) as terminal:
        slash(terminal, f"run-edit-{size}", END)
        terminal.idle(0.3)
        yield "/undo, ms", slash(terminal, "/undo", "Deleted") * 1000


def _cpu_of(work):
    before = children_cpu()
    work()
    return children_cpu() - before


def snapshots(home, size):
    make_files(home, size)
    commit_all(home)

    def run(command_line, count):
        home.endpoint.script([use("shell", command=command_line.format(n)) for n in range(count)])
        return command(home, "-p", SCRIPTED, times=1)[0]

    yield "first command, s", run("echo > made", 1)
    looking, writing = (_cpu_of(partial(run, line, 20)) for line in ("echo {}", "echo {} > made"))
    status = _cpu_of(lambda: [git(home, "status") for _ in range(20)])
    yield "added to a later command, CPU ms", (writing - looking) / 20 * 1000
    yield "the same, in runs of git status", (writing - looking) / status
    yield "--worktree, s", command(home, "--worktree", "w", "-p", "hi", times=1)[0]
    yield "worktree remove, s", command(home, "worktree", "remove", "w", times=1)[0]


def _reformat(home, size):
    if not (home.project / "pkg0").exists():
        make_files(home, size)
    return [use("shell", command="sed -i s/1/11/ pkg*/*/*.py")]


@scripted
def reformatting(home, size):
    yield _reformat(home, size)


def taking_back(home, size):
    home.endpoint.script(_reformat(home, size))
    for name, window in (("window", warmed), ("attached", attached)):
        with window(home) as terminal:
            slash(terminal, SCRIPTED, END)
            for line, shown in (
                ("/diff", "The last changes"),
                ("/undo files", "Restored"),
                ("/redo", "Redid"),
                ("/review", "Reviewed."),
            ):
                terminal.idle(0.5)
                yield f"{name}, {line}, s", slash(terminal, line, shown)
                terminal.send("\x1b" if line == "/diff" else "")


SCENARIOS = {
    "undo": ("Edits to take back", 20, undoing),
    "snapshots": ("Commands in a repository, files", 6000, snapshots),
    "reformat": ("A command that changes every file, files", 170, reformatting),
    "changes": ("Changed files", 170, taking_back),
}
