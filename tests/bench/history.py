"""Long sessions, and stores of many."""

import asyncio
import json
import os
import sqlite3
import time
from contextlib import closing

from ..test_acp import editor
from .inputs import (
    COMMON,
    END,
    RARE,
    ROUTE,
    conversation,
    words,
)
from .timing import (
    children_cpu,
    command,
    echo,
    idle_share,
    import_long,
    opening,
    slash,
    timed,
    warmed,
)


def step_cost(home, size):
    """At `size` and at a tenth of it, so the two columns span a hundredfold."""
    for count, name in ((size // 10, "a tenth"), (size, "all")):
        record = {"id": f"s{count}", **ROUTE, "messages": conversation(count)}
        home.load(record | {"cwd": str(home.project)})
        home.write("f", "text\n" * 50)
        used = []
        for steps in (1, 1, 61):
            before = children_cpu()
            command(home, "-r", f"s{count}", "-p", f"run-read-{steps}", times=1)
            used.append(children_cpu() - before)
        yield f"with {name} of them, CPU ms", (used[2] - used[1]) / 60 * 1000


def long_work(home, size):
    import_long(home, size)
    home.write("f", "text\n" * 50)
    yield "fork, s", command(home, "session", "fork", "long")[0]
    with warmed(home, "-r", "long") as terminal:
        yield "ms a step", slash(terminal, "run-read-20", END) / 20 * 1000
        for line, shown in (("/tree", "Enter chooses"), ("/rewind", "Enter chooses")):
            terminal.idle(0.5)
            yield f"{line}, ms", slash(terminal, line, shown) * 1000
            terminal.send("\x1b")
        terminal.idle(0.5)
        yield "Ctrl+R, ms", timed(terminal, "\x12", "Enter chooses") * 1000
        terminal.send("\x1b")
        terminal.idle(0.5)
        yield "/compact, s", slash(terminal, "/compact", "History compacted")


def long_session(home, size):
    yield "import, s", import_long(home, size)
    last = f"msg{size - 1}."
    yield "resume, s", opening(home, last, "-c")
    yield "idle, % of a core", idle_share(home, "-c")
    with warmed(home, "-c") as terminal:
        started = time.monotonic()
        terminal.resize(90, 30)
        yield (
            "resize, ms",
            (terminal.wait(lambda: "─╯" in terminal.text.split("\n")[28]) - started) * 1000,
        )
        yield "to the top, ms", timed(terminal, "\x1b[1;5H", "msg0.") * 1000
        timed(terminal, "/find msg7.", "/find msg7.")
        yield "find, ms", timed(terminal, "\r", "▌msg7.") * 1000
        terminal.send("\x1b")
        terminal.idle(0.3)
        timed(terminal, "run-paced-20\r", "Part 1")
        yield "key echo while streaming, ms", echo(terminal) * 1000
    yield "-p, s", command(home, "-c", "-p", "run-short-1")[0]
    for form in ("json", "md", "html"):
        yield (
            f"export {form}, s",
            command(home, "session", "export", "long", "--format", form, times=1)[0],
        )

    async def load():
        async with editor(home) as client:
            started = time.monotonic()
            await client.agent.load_session(cwd=str(home.project), session_id="long")
            return time.monotonic() - started

    yield "ACP load, s", asyncio.run(load())


def importing(home, size):
    lines = (json.dumps({"messages": conversation(100)}) for _ in range(size // 100))
    seconds, peak = command(
        home, "session", "import", home.write("records", "\n".join(lines)), times=1
    )
    yield "s", seconds
    yield "MB", peak


def hermes_home(home, size):
    (theirs := home.root / "theirs").mkdir()
    with closing(sqlite3.connect(theirs / "state.db")) as db, db:
        db.execute("CREATE TABLE sessions (id, started_at)")
        db.execute("CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content)")
        for n in range(size // 100):
            db.execute("INSERT INTO sessions VALUES (?, ?)", (f"s{n}", n))
            sql = f"INSERT INTO messages VALUES (NULL, 's{n}', :role, :content)"
            db.executemany(sql, conversation(100))
    seconds, peak = command(home, "import", "hermes", theirs, times=1)
    yield "s", seconds
    yield "MB", peak


def library(home, size):
    """`size` sessions of 100 messages."""
    home.load(*({"id": f"s{n}", **ROUTE, "messages": conversation(100, 25)} for n in range(size)))
    yield "--version, ms", command(home, "--version", times=7)[0] * 1000
    yield (
        "list --limit 50, ms",
        command(home, "session", "list", "--limit", "50", times=7)[0] * 1000,
    )
    yield "list, ms", command(home, "session", "list", times=7)[0] * 1000
    yield "list --json, ms", command(home, "session", "list", "--json", times=7)[0] * 1000
    for kind, query in (
        ("common", COMMON),
        ("rare", RARE),
        ("absent", "zzqq"),
        ("three-word", words(3)),
    ):
        yield f"search, {kind}, ms", command(home, "session", "search", query, times=7)[0] * 1000
    yield "chat opens, s", opening(home, "╭")
    yield "picker opens, s", opening(home, "100 messages", "session", "resume")
    with warmed(home) as terminal:
        yield "/sessions, ms", slash(terminal, "/sessions", "100 messages") * 1000
    yield "delete, s", command(home, "session", "delete", "s5", "--yes", times=1)[0]


def locked(home, size):
    """Another process holds the store's write lock for `size` ms, while a prompt is sent."""
    with warmed(home) as terminal, closing(sqlite3.connect(home.folder / "sessions.db")) as db:
        timed(terminal, "run-short-1", "run-short-1")
        db.execute("BEGIN IMMEDIATE")
        sent = terminal.send("\r")
        terminal.idle(0.1)
        typed = terminal.send("zz")
        while "│ zz" not in terminal.text and time.monotonic() < sent + size / 1000:
            terminal.read()
        if "│ zz" in terminal.text:
            echoed = terminal.seen
            terminal.idle(sent + size / 1000 - time.monotonic())
            db.rollback()
        else:
            db.rollback()
            echoed = terminal.see("│ zz")
        yield "key echo, ms", (echoed - typed) * 1000
        terminal.see(END)


def claude_home(home, size):
    (folder := home.root / "theirs/projects/app").mkdir(parents=True)
    for session in range(size // 500):
        rows = (
            {
                "type": message["role"],
                "message": message,
                "uuid": f"{session}-{n}",
                "parentUuid": f"{session}-{n - 1}" if n else None,
                "sessionId": f"s{session}",
                "cwd": str(home.project),
            }
            for n, message in enumerate(conversation(500))
        )
        (folder / f"s{session}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    yield "s", command(home, "import", "claude", home.root / "theirs", times=1)[0]
    assert sum(row["message_count"] for row in home.json("session", "list")) >= size
    yield "again, s", command(home, "import", "claude", home.root / "theirs", times=1)[0]


def other_clients(home, size):
    """One long session of each."""
    said = list(enumerate(conversation(size)))
    about = {"cwd": str(home.project), "timestamp": "2027-01-01T00:00:00Z"}
    codex = [{"type": "session_meta", "payload": {"id": "codex", **about}}]
    pi = [{"type": "session", "version": 3, "id": "pi", **about}]
    for n, message in said:
        role, text = message["role"], message["content"]
        kind = "input_text" if role == "user" else "output_text"
        item = {"type": "message", "role": role, "content": [{"type": kind, "text": text}]}
        codex.append({"type": "response_item", "payload": item})
        entry = {"role": role, "content": [{"type": "text", "text": text}]}
        parent = f"e{n - 1}" if n else None
        pi.append({"type": "message", "id": f"e{n}", "parentId": parent, "message": entry})
    for name, rows in (("Codex", codex), ("pi", pi)):
        file = home.write(f"{name}.jsonl", "\n".join(map(json.dumps, rows)))
        yield f"{name}, s", command(home, "session", "import", file, times=1)[0]
    assert [row["message_count"] for row in home.json("session", "list")].count(size) == 2


def doctor(home, size):
    home.load(*({"id": f"s{n}", **ROUTE, "messages": conversation(70)} for n in range(size // 70)))
    yield "doctor, s", command(home, "doctor", times=1)[0]
    with (home.folder / "sessions.db").open("r+b") as store:
        store.seek(store.seek(0, os.SEEK_END) // 8192 * 4096)
        store.write(bytes(4096))
    started = time.monotonic()
    with home.start("doctor", "--repair") as repair:
        said = repair.communicate()[0]
    yield "--repair, s", time.monotonic() - started
    assert len(home.json("session", "list")) >= size // 70, said


SCENARIOS = {
    "session": ("One session, messages", 2000, long_session),
    "work": ("Work in one session, messages", 2000, long_work),
    "step": ("A tool step after this many messages", 2000, step_cost),
    "import": ("Import, messages", 20_000, importing),
    "hermes": ("Import from Hermes Agent, messages", 20_000, hermes_home),
    "library": ("Sessions of 100 messages", 1000, library),
    "locked": ("Store locked by another process, ms", 300, locked),
    "claude": ("Import from Claude Code, messages", 3500, claude_home),
    "clients": ("Import one session of another client, messages", 3500, other_clients),
    "doctor": ("A store to check and repair, messages", 7000, doctor),
}
