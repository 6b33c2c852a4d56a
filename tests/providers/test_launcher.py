import signal
import sys
from pathlib import Path

from tui_gateway import protocol as p

from ..support.home import alive, until
from .test_warming import types

SERVER = f"""
import os, sys, time
sys.path.insert(0, {str(Path(__file__).parents[2])!r})
from tests.support.endpoint import Endpoint, Say
print("loading weights", flush=True)
time.sleep(0.4)
endpoint = Endpoint(int(sys.argv[1]))
endpoint.otherwise = lambda r: Say(f"{{os.getpid()}} {{sys.argv[2]}}", end="stall" if "hang" in r.last else "done")
time.sleep(200)
"""


def use(home, *command):
    entry = {"base_url": "http://127.0.0.1:0/v1", "model": "tiny", "command": list(command)}
    home.configure(providers={"own": entry})


async def test_a_server_is_started_once_awaited_stopped_and_brought_back_by_resume(home):
    use(home, sys.executable, "-c", SERVER, "{port}", "{model}")
    chat = await home.chat()
    pid, model = (await chat.ask()).text.split()
    assert model == "tiny"
    assert any("loading weights" in event.reason for event in chat.heard(p.Waiting))
    assert (await chat.ask()).text.split()[0] == pid
    chat = await home.reopen(chat)
    assert not alive(pid)
    assert alive((await chat.ask()).text.split()[0])


async def test_typing_starts_the_server_but_never_stops_one(home):
    use(home, sys.executable, "-c", SERVER, "{port}", "{model}")
    chat = await home.chat()
    await chat.ask()
    chat = await home.reopen(chat)
    await types(chat)
    pid = (await chat.ask()).text.split()[0]
    assert not chat.heard(p.Waiting)
    await chat.do(p.Choose(p.Choice(model="large")))
    await types(chat)
    assert alive(pid)


def test_the_server_ends_when_we_are_killed(home):
    use(home, sys.executable, "-c", SERVER, "{port}", "{model}")
    process = home.start("-p", "hang", "--json")
    pid = next(line for line in process.stdout if '"text"' in line).split('"')[-2].split()[0]
    assert alive(pid)
    process.send_signal(signal.SIGKILL)
    process.communicate()
    until(lambda: not alive(pid))


async def test_a_server_that_does_not_start_shows_the_end_of_its_log(home):
    use(home, "sh", "-c", "echo out of memory >&2; exit 1")
    assert "out of memory" in (await home.chat().ask()).error


async def test_a_missing_program_is_named(home):
    use(home, "no-such-server")
    ended = await home.chat().ask()
    assert ended.exit_code == 2 and "no-such-server" in ended.error


async def test_a_server_that_is_already_up_is_used_as_it_is(home, lab):
    home.use(lab, {"command": ["false"]})
    assert (await home.chat().ask()).status == "ok"


def test_a_missing_extra_gives_the_command_to_install_it(home):
    (shadow := home.root / "shadow").mkdir()
    (shadow / "sitecustomize.py").write_text(
        "import sys\nsys.modules.update(transformers=None, acp=None, copilot=None)"
    )
    home.env |= {"PYTHONPATH": str(shadow), "GH_TOKEN": "gho_token"}
    for args, wanted in (
        (("-p", "hi", "--provider", "local"), "transformers[serving]"),
        (("-p", "hi", "--provider", "copilot"), "github-copilot-sdk"),
        (("acp",), "agent-client-protocol"),
    ):
        error = home.run(*args, code=2).stderr
        assert "install" in error and wanted in error
