"""Many turns with faults thrown in. TURNS=2000 is the full soak."""

import asyncio
import gc
import os
import random
import threading
from pathlib import Path

import pytest

from tui_gateway import protocol as p

from ..support.endpoint import Fail, Say, use
from ..support.home import alive, soon
from ..support.terminal import children

TURNS = int(os.environ.get("TURNS", 200))


def held():
    gc.collect()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return {
        "files": len(os.listdir("/proc/self/fd")),
        "children": len(children(os.getpid())),
        "tasks": len(asyncio.all_tasks()),
        "threads": threading.active_count(),
        "MB": resident >> 20,
    }


async def held_at_rest():
    await soon(lambda: len(asyncio.all_tasks()) == 1)
    await asyncio.sleep(0.2)
    return held()


def assert_no_growth(marks):
    growth = {name: marks[-1][name] - marks[0][name] for name in marks[0]}
    print(f"after 50 turns: {marks[0]}\nafter {TURNS}: {marks[-1]}")
    assert growth.pop("MB") <= 10 and max(growth.values()) <= 4, growth


@pytest.mark.timeout(120 + TURNS)
async def test_nothing_leaks_under_drops_throttles_and_kills(home, lab):
    rng = random.Random(5)
    faults = [
        Say("dropped " * 50, end="cut"),
        Fail(429, headers={"Retry-After": "0"}),
        use("shell", command="sleep 100 & kill -9 $! $$"),
        use("shell", command="sleep 100", timeout=0.01),
        use("grep", pattern="x"),
    ]
    home.use(lab, {"context_length": 4000}, retry={"attempts": 30})

    def answer(request):
        lab.requests.clear()
        return (
            rng.choice(faults)
            if rng.random() < 0.4 and "tools" in request.body
            else Say("fine " * 60, piece=50)
        )

    lab.otherwise = answer
    client, marks = home.client(), []
    for _ in range(TURNS // 50):
        chat = await home.chat(approve="all", client=client)
        for turn in range(50):
            await chat.send(p.Prompt(f"turn {turn}"))
            if interrupted := rng.random() < 0.1:
                await asyncio.sleep(rng.uniform(0, 0.01))
                await chat.send(p.Interrupt())
            await chat.settled()
            assert chat.heard(p.RunEnded)[turn].status in ("ok", "interrupted" * interrupted)
        await client.request(p.Close(chat.id))
        marks.append(await held_at_rest())
    assert_no_growth(marks)


@pytest.mark.timeout(120 + TURNS)
async def test_nothing_leaks_with_jobs_undos_and_windows_that_come_and_go(home, lab):
    """One session stays open throughout. A round is two turns: a prompt, and its undo."""
    rng, marks = random.Random(6), []
    file, pid = home.write("file", "0\n"), home.root / "pid"
    host = await home.chat(approve="all", in_window=True)
    await host.ask("first")
    other = home.client()

    async def undo(chat, turn):
        await chat.do(p.Rewind([m.content for m in chat.messages].index(f"turn {turn}")))

    async def change_and_undo(chat, turn):
        before = file.read_text()
        lab.will(use("shell", command=f"echo {turn} > file; echo {turn} > new"), "changed")
        assert (await chat.ask(f"turn {turn}")).text == "changed"
        assert file.read_text() == f"{turn}\n"
        await undo(chat, turn)
        assert file.read_text() == before and not (home.project / "new").exists()

    async def start_and_stop_a_job(chat, turn):
        pid.write_text("")
        job = "setsid sleep 100 & echo $! > ../pid; wait"
        lab.will(use("shell", command=job, background=True), "started")
        assert (await chat.ask(f"turn {turn}")).text == "started"
        descendant = await soon(pid.read_text)
        await chat.do(p.StopJob(chat.status.jobs[-1].number))
        await soon(lambda: not alive(descendant))
        await undo(chat, turn)

    for turn in range(1, TURNS // 2 + 1):
        attached = rng.random() < 0.5
        chat = await home.chat(host.id, client=other, in_window=True) if attached else host
        await rng.choice([change_and_undo, start_and_stop_a_job])(chat, turn)
        if attached:
            assert chat.status.elsewhere
            await other.request(p.Close(host.id))
        host.events.clear()
        lab.requests.clear()
        if turn % 25 == 0:
            await asyncio.sleep(0.2)
            marks.append(held())
    assert_no_growth(marks)
