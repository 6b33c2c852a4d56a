"""Scenarios for the store, in CPU time and memory. Each takes a fresh home and a size."""

import base64
import os
import random
import subprocess
import time
from contextlib import closing
from pathlib import Path

from sessions import documents, record_json, records
from sessions.branches import endings
from sessions.erase import erase
from sessions.jsontext import dumps
from sessions.messages import Message, Route, Usage
from sessions.store import Session, Store

from ..support.terminal import Terminal
from .inputs import END, words
from .timing import SIZE, command

ROUTE = Route("custom:lab", "m")


def said(count, length=25):
    reply = {"origin": ROUTE, "usage": Usage(5000, 300)}
    return [
        Message("assistant", words(length), timestamp=time.time(), **reply)
        if n % 2
        else Message("user", words(length), timestamp=time.time())
        for n in range(count)
    ]


def record(home, name, messages, branches=()):
    session = Session(id=name, cwd=str(home.project), route=ROUTE)
    return records.Record(session, messages, list(branches), pin=dumps({"prompt": words(1000)}))


def opened(home):
    return closing(Store(home.folder / "sessions.db"))


def command_ms(home, *args):
    process = home.start(*args, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, process.returncode, used = os.wait4(process.pid, 0)
    assert process.returncode == 0, args
    return (used.ru_utime + used.ru_stime) * 1000


def call_ms(function, *args):
    started = time.process_time()
    function(*args)
    return (time.process_time() - started) * 1000


def least_ms(function):
    return min(call_ms(function) for _ in range(5))


def erase_ms(home, name):
    with opened(home) as store:
        return call_ms(erase, store, store.find(name))


def deleting(home, size):
    count = size // 100
    with opened(home) as store:
        records.save_all(store, (record(home, f"s{n}", said(100)) for n in range(count)))
    names = [f"s{n}" for n in random.Random(1).sample(range(count), 10)]
    times = [command_ms(home, "session", "delete", name, "--yes") for name in names[:5]]
    yield "delete, CPU ms", sorted(times)[2]
    yield "in process, CPU ms", sorted(erase_ms(home, name) for name in names[5:])[2]


def branched(parent_of):
    """A trunk of `size` messages, and a branch of two for every ten of them."""

    def scenario(home, size):
        branches = (records.Branch(parent_of(n, size), said(2)) for n in range(size // 10))
        with opened(home) as store:
            records.save(store, record(home, "tree", said(size), branches))
            session = store.find("tree")
            for name, write in {
                "json": lambda record: dumps(record_json.to_json(record)),
                "md": documents.to_markdown,
                "html": lambda record: documents.to_html([record]),
            }.items():
                used = least_ms(lambda write=write: write(records.load(store, session)))
                yield f"export {name} in process, CPU ms", used
            used = least_ms(lambda: endings(store.db, store.tips(session)))
            yield "/tree in process, CPU ms", used
        yield "show, CPU ms", command_ms(home, "session", "show", "tree")
        yield "export --all, CPU ms", command_ms(home, "session", "export", "--all")

    return scenario


def forked(chained):
    """`size` forks with ten messages each, of a session with ten for each fork or of each other."""

    def scenario(home, size):
        with opened(home) as store, store.db.writing():
            records.save(store, record(home, "root", said(10 * size)))
            forks = [store.find("root")]
            for _ in range(size):
                source = forks[-1 if chained else 0]
                forks.append(store.fork(source, source.head))
                store.append(forks[-1], said(10))
        yield "show the last, CPU ms", command_ms(home, "session", "show", forks[-1].id)
        yield "delete the root in process, CPU ms", erase_ms(home, "root")
        yield "delete a fork in process, CPU ms", erase_ms(home, forks[size // 2].id)

    return scenario


def memory(terminal, field):
    status = Path(f"/proc/{terminal.worker}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def resuming(home, messages):
    with opened(home) as store:
        records.save(store, record(home, "long", [*messages, Message("assistant", "the end")]))
        yield "read in process, CPU ms", call_ms(store.branch, store.find("long").head)
    with Terminal(home, "-r", "long", size=SIZE) as terminal:
        terminal.see("the end")
        terminal.idle(3)
        yield "window, MB", memory(terminal, "VmRSS")
        yield "window, peak MB", memory(terminal, "VmHWM")
        terminal.send("run-short-1\r")
        terminal.see(END)
        yield "window after a prompt, peak MB", memory(terminal, "VmHWM")
    yield "-p, peak MB", command(home, "-r", "long", "-p", "run-short-1", times=1)[1]


def images(home, size):
    def picture():
        return "data:image/png;base64," + base64.b64encode(os.urandom(1_875_000)).decode()

    prompts = (Message("user", "look", images=(picture(),)) for _ in range(size * 2 // 5))
    yield from resuming(home, [m for p in prompts for m in (p, Message("assistant", "seen"))])


def texts(home, size):
    yield from resuming(home, said(size - 1, 95))


SCENARIOS = {
    "delete": ("Delete 100 messages, beside", 30_000, deleting),
    "branches": ("Short branches off a trunk, messages", 2000, branched(lambda n, _: n * 10)),
    "nested": ("Branches of branches, messages", 2000, branched(lambda n, size: size + 2 * n - 2)),
    "forks": ("Forks of one session", 100, forked(chained=False)),
    "chain": ("Forks of forks", 100, forked(chained=True)),
    "images": ("Resume, MB of images", 5, images),
    "resume": ("Resume, messages", 2000, texts),
}
