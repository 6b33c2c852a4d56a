"""Detached runs that start jobs and change files, killed at random and then undone."""

import os
import random
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tui_gateway import protocol as p

from ..support.endpoint import use
from ..support.home import exchange, until
from .processes import host_of, processes

KILLS = int(os.environ.get("KILLS", 8))
FILES = {f"{step}/{name}": f"{name} {step}\n" for step in (1, 2, 3) for name in ("edited", "gone")}


def steps(turn):
    """Each changes only the folder with its number, and a command logs that it ran."""
    change = (
        "echo {0}-{1} >> ../ran; cd {1}; echo {0} >> edited; sleep .03; rm gone; echo {0} > new"
    )
    job = f"echo {turn}-0 >> ../ran; setsid sleep 100 & sleep 100"
    return [
        use("shell", command=job, background=True),
        use("shell", command=change.format(turn, 1)),
        use("write_file", path="2/new", content=f"{turn}"),
        use("shell", command=change.format(turn, 3)),
    ]


def tree(home):
    return {
        str(file.relative_to(home.project)): file.read_text()
        for file in home.project.glob("[0-9]/[a-z]*")
    }


@pytest.mark.timeout(60 + 10 * KILLS)
async def test_a_killed_run_loses_nothing_leaves_no_process_and_can_be_undone(home, lab):
    rng, script, reached, cut_short = random.Random(18), [], [], 0

    def answer(_):
        lab.requests.clear()
        reached.append(len(reached))
        return script[reached[-1]] if reached[-1] < len(script) else "done"

    lab.otherwise = answer
    home.use(lab, {"context_length": 10**8}, agent={"approve": "all"})
    home.load({"id": "s", "provider": "custom:lab", "model": "m", "messages": exchange("a", "b")})
    for turn in range(KILLS):
        for name, text in FILES.items():
            home.write(name, text)
        home.write("1/edited", f"the user's edit {turn}\n")
        if rng.random() < 0.3:  # So that a kill can meet the copying too.
            shutil.rmtree(home.folder / "snapshots", ignore_errors=True)
        before, script[:], reached[:] = tree(home), steps(turn), []
        assert home.run("-r", "s", "-p", f"prompt {turn}", "--detach").stdout == "s\n"
        host, step = host_of(home), rng.randrange(len(script) + 2)
        until(lambda step=step: len(reached) >= step)
        time.sleep(rng.uniform(0, 0.08))
        with suppress(ProcessLookupError):
            os.kill(host, signal.SIGKILL)
        with suppress(AssertionError):
            until(lambda: not processes(home), 10)
        assert [Path(f"/proc/{pid}/cmdline").read_text() for pid in processes(home)] == []
        after, unfinished = tree(home), len(reached) - 1

        chat = await home.chat("s")
        position = [message.content for message in chat.messages].index(f"prompt {turn}")
        await chat.do(p.Rewind(position, conversation=False))
        undone = tree(home)
        left = {name for name in {*before, *undone} if before.get(name) != undone.get(name)}
        if left:
            assert {name[0] for name in left} == {str(unfinished)} and unfinished != 2
            assert "was running when the program stopped" in chat.notices
            cut_short += 1
        if undone != after:
            await chat.do(p.Redo())
            assert tree(home) == after
        await chat.close()
        for name in after:
            (home.project / name).unlink()

    script.clear()
    chat = await home.chat("s")
    assert (await chat.ask("the last")).text == "done"
    ran = (home.root / "ran").read_text().split()
    calls = [call for message in chat.messages for call in message.tool_calls]
    assert len(ran) == len(set(ran)) and set(ran) <= {c.arguments.split()[2] for c in calls}
    assert len(chat.results) == len(calls)
    assert "PROBLEM" not in home.run("doctor").stdout and not list(home.folder.glob("logs/*"))
    print(f"{KILLS} kills, {len(ran)} commands run, {cut_short} cut short with files changed")
