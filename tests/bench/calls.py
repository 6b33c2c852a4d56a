"""Tool calls: many of them, large ones, and ones in a large project."""

import sys

from ..support.endpoint import Say, call, use
from ..tools.test_mcp import BY_HAND
from .front_ends import answering, scripted
from .inputs import END, configure, make_files, source, words
from .timing import in_the_window, slash, timed, warmed


def steps(name):
    def scenario(home, size):
        for figure, value in answering(name)(home, size):
            yield figure, value
            if figure == "window, s":
                yield "ms a step", value / size * 1000

    return scenario


def mcp(home, size):
    server = {"command": [sys.executable, "-c", BY_HAND]}
    configure(
        home,
        agent={"approve": "all"},
        mcp_servers={"s": server},
    )
    yield from steps("mcp")(home, size)


def repository(home, size):
    make_files(home, size)
    with warmed(home) as terminal:
        yield "@file, first list, s", timed(terminal, "@", "› pkg")
        timed(terminal, "m1f777", "777.py")
        terminal.idle(0.5)
        yield "@file, a key, ms", timed(terminal, "7", "› pkg3/mod155/file7777.py") * 1000


def searching(home, size):
    """The gate looks through the tree for secrets before it lets the command run unasked."""
    make_files(home, size)
    configure(home, permissions={"allow": ["shell(grep *)"]})
    yield "window, s", in_the_window(home, "run-search-0")[0]


def rewriting(home, size):
    """Every other line changes, and the approval shows the difference."""
    home.write("f", source(size, "old"))
    configure(home)
    with warmed(home) as terminal:
        yield "asked, s", slash(terminal, f"run-rewrite-{size}", "Deny")
        while "Read to the end" in terminal.text:
            terminal.send("\x1b[6~")
            terminal.idle(0.02)
        terminal.idle(1)
        yield "written, s", timed(terminal, "\r", END)
    assert (home.project / "f").read_text() == source(size, "new")


@scripted
def finding(home, size):
    """The first prompt also maps the project."""
    if not (home.project / "pkg0").exists():
        make_files(home, size)
    yield [
        use("glob", pattern="**/*77.py"),
        use("grep", pattern="needle"),
        use("grep", pattern="hay", glob="*7.py"),
        use("read_file", path="pkg0/fiel77.py"),
    ]


@scripted
def slipping(home, size):
    """Edits that miss, and then ones that match only loosely."""
    file = home.write("big.py", "# — naïve\n" + source(size, "old"))
    some = range(1, size, size // 10)
    edits = [{"old": f"total+=weigh( {n},", "new": f"total += sift({n},"} for n in some]
    yield [
        use("edit_file", path="big.py", old="    total += weight(77, 'odd')", new="pass"),
        use("edit_file", path="big.py", edits=[*edits, {"old": "total -= 1", "new": "pass"}]),
        use("edit_file", path="big.py", edits=edits),
    ]
    assert file.read_text().count("sift") == len(edits)


@scripted
def patching(home, size):
    """A hunk for every 100 lines, each with an anchor and a slip in its spacing."""
    parts = range(size // 100)
    text = "".join(f"def part{n}():\n    x = {n}\n{source(98, 'old')}" for n in parts)
    file = home.write("big.py", text)
    hunks = "".join(f"@@ def part{n}():\n-    x={n}\n+    y = {n}\n" for n in parts)
    patch = f"*** Begin Patch\n*** Update File: big.py\n{hunks}*** End Patch"
    yield [use("apply_patch", patch=patch)]
    assert file.read_text() == text.replace("x = ", "y = ")


def _rules(size):
    kinds = ("shell(tool{} run *)", "read_file(private{}/*)", "write_file(*.lock{})")
    deny = [kinds[n % 3].format(n) for n in range(size)]
    return {"deny": deny, "allow": [*(f"shell(make{n} *)" for n in range(size)), "shell(true *)"]}


@scripted
def ruling(home, size):
    """Allow and deny rules, over a command of 40 parts and a search of 3,000 files."""
    configure(home, agent={"approve": "ask"}, permissions=_rules(size))
    if not (home.project / "pkg0").exists():
        make_files(home, 3000)
    yield [
        use("shell", command=" && ".join(f"true pkg0/mod{n} --flag" for n in range(40))),
        use("grep", pattern="needle"),
        use("shell", command="grep -r needle ."),
    ]


@scripted
def long_commands(home, size):
    configure(home, agent={"approve": "all"}, permissions=_rules(12))
    yield [
        Say(calls=[call("shell", command=command)], piece=400)
        for command in (
            " && ".join(f"true file{n} 'some text'" for n in range(size)),
            f"cat > made <<'EOF'\n{source(size, 'new')}EOF",
            f"bash -c 'true {words(size * 4)}'",
        )
    ]


@scripted
def job_output(home, size):
    command = f"yes 'a line of output' | head -c {size}000000"
    yield [use("shell", command=command, background=True), use("job", number=1, action="wait")]


@scripted
def many_jobs(home, size):
    yield [
        Say(
            calls=[
                call("shell", command=f"seq {n}", background=True),
                call("job", number=n, action="wait"),
            ]
        )
        for n in range(1, size + 1)
    ]


@scripted
def checklist(home, size):
    """Ten updates of it."""
    items = [words(8) for _ in range(size)]
    marked = (
        [f"[{'x' if at < n else ' '}] {item}" for at, item in enumerate(items)] for n in range(10)
    )
    yield [use("todo", items=one) for one in marked]


SCENARIOS = {
    "read": ("read_file steps", 20, steps("read")),
    "edit": ("write_file steps", 20, steps("edit")),
    "shell": ("shell steps", 20, steps("shell")),
    "mcp": ("MCP steps", 20, mcp),
    "delegate": ("Sub-agents", 20, steps("delegate")),
    "output": ("Command output, MB", 10, answering("output")),
    "repository": ("Repository, files", 10_000, repository),
    "search": ("Allowed grep -r, files", 6000, searching),
    "rewrite": ("Rewritten file, lines", 200, rewriting),
    "find": ("grep, glob and a misspelt path, files", 3500, finding),
    "slips": ("Edits that slip, lines", 3500, slipping),
    "patch": ("apply_patch, lines", 1700, patching),
    "rules": ("Allow and deny rules, each", 30, ruling),
    "commands": ("Long commands, parts or lines", 130, long_commands),
    "joblog": ("A job's output, MB", 13, job_output),
    "jobs": ("Jobs", 7, many_jobs),
    "todo": ("Checklist, items", 13, checklist),
}
