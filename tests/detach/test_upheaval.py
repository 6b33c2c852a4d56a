"""Real windows on one session, which are opened, detached, hung up and killed at random."""

import asyncio
import itertools
import os
import random
import signal
from contextlib import ExitStack, suppress

import pytest

from sessions.errors import HermesError
from sessions.messages import call_for, open_calls
from tui_gateway import protocol as p

from ..support.endpoint import Say, call
from ..support.home import exchange, soon
from ..support.terminal import Terminal
from .processes import host_of, processes, sockets

UPHEAVALS = int(os.environ.get("UPHEAVALS", "15"))


@pytest.mark.timeout(60 + 10 * UPHEAVALS)
async def test_hangups_attaches_and_kills_lose_nothing_and_repeat_nothing(home, lab):
    rng, numbers = random.Random(14), itertools.count()

    def reply(request):
        n, last = next(numbers), request.messages[-1]
        command = f"echo {n} >> ../ran; echo {n} > made-{n}; sleep 0.1"
        calls = [call("shell", command=command)] if n % 4 != 3 else []
        if calls and n % 2 and last["role"] == "user" and "Job " not in last["content"]:
            calls = [call("shell", command=f"echo {n} >> ../ran; sleep 0.4", background=True)]
        return Say(f"Reply number {n}.", calls, piece=3, pause=0.02)

    lab.otherwise = reply
    home.use(lab, agent={"approve": "all"})
    home.load({"id": "s", "provider": "custom:lab", "model": "m", "messages": exchange("a", "b")})
    store, windows, guests = home.store(), [], []

    def stored():
        return [entry.message for entry in store.branch(store.find("s").head)]

    async def eventually(condition):
        def read_and_check():
            for window in windows:
                window.read(0)
            return condition()

        await soon(read_and_check, 60)

    async def open_window():
        windows.append(window := stack.enter_context(Terminal(home, "-r", "s")))
        await eventually(lambda: "╭" in window.text)

    async def detach(window):
        """It takes more tries where text was given back to the composer, or a job is running."""
        for _ in range(30):
            window.send("\r" if "Detach?" in window.text else "/detach\r")
            pause = asyncio.ensure_future(asyncio.sleep(2))
            await eventually(lambda pause=pause: pause.done() or window.process.poll() is not None)
            pause.cancel()
            if window.process.poll() is not None:
                break
        assert window.process.returncode == 0, window.text
        windows.remove(window)

    async def compare_and_leave(guest):
        await guest.settled()
        await eventually(lambda: guest.messages == stored()[-len(guest.messages) :])
        await guest.client.request(p.CarryOn())
        await guest.close()

    with ExitStack() as stack:
        for step in range(UPHEAVALS):
            if not windows:
                await open_window()
            rng.choice(windows).send(f"step {step}\r")
            pause = asyncio.ensure_future(asyncio.sleep(rng.uniform(0.05, 0.9)))
            await eventually(pause.done)
            match rng.choice(["attach", "attach", "hang up", "detach", "kill", "kill the host"]):
                case "attach" if len(windows) < 3 and rng.random() < 0.5:
                    await open_window()
                case "attach" if guests:
                    await compare_and_leave(guests.pop())
                case "attach":
                    guests.append(await home.chat("s", in_window=True))
                    with suppress(HermesError):
                        await guests[-1].send(p.Prompt(f"guest {step}"))
                case "hang up":
                    windows.pop(rng.randrange(len(windows))).hang_up()
                case "detach":
                    await detach(windows[0])
                case "kill":
                    windows.pop(rng.randrange(len(windows))).process.kill()
                case "kill the host" if pid := host_of(home):
                    windows[:] = [window for window in windows if window.worker != pid]
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
        await open_window()
        guests.append(last := await home.chat("s", in_window=True))
        await last.ask("the last")
        await eventually(lambda: all(stored()[-1].content in window.text for window in windows))
        for guest in guests:
            await compare_and_leave(guest)
        while windows:
            windows.pop().hang_up()
        await eventually(lambda: not processes(home) and not sockets(home))

    messages, ran = stored(), (home.root / "ran").read_text().split()
    asked = [c.arguments.split()[2] for message in messages for c in message.tool_calls]
    prompts = [message.content for message in messages if message.role == "user"]
    assert ran and len(ran) == len(set(ran)) and set(ran) <= set(asked)
    assert len(prompts) == len(set(prompts))
    assert len(asked) == sum(m.role == "tool" for m in messages) and not open_calls(messages)

    chat = await home.chat("s")
    await chat.do(p.Rewind(2))
    left = {file.read_text().strip() for file in home.project.glob("made-*")} - {""}
    cut_short = {
        call_for(messages, at).arguments.split()[2]
        for at, message in enumerate(messages)
        if message.role == "tool" and message.status == "interrupted"
    }
    assert left <= cut_short and (not left or "when the program stopped" in chat.notices)
    assert not list(home.folder.glob("logs/*"))
    print(f"{UPHEAVALS} upheavals, {len(ran)} commands run, {len(left)} files left after undo")
