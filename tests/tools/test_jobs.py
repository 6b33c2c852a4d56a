"""Background jobs: what the model and the user can do with them, and when they end."""

import gc
import json
import shutil
import subprocess

import pytest

from sessions.errors import InputError
from tui_gateway import protocol as p
from tui_gateway.tools.tool import Call

from ..support.endpoint import Say, use
from ..support.home import alive, soon, until

GATED = "echo up; until [ -e go ]; do sleep .01; done; echo built; exit 3"
SERVER = "echo $$ > pid; echo up; exec sleep 100"


def background(command, **more):
    return use("shell", command=command, background=True, **more)


def pid(home):
    file = home.project / "pid"
    return file.exists() and file.read_text().strip()


async def with_job(home, lab, command, **options):
    lab.will(background(command), Say("Started."))
    chat = await home.chat(**{"approve": "all", **options})
    assert (await chat.ask()).text == "Started."
    return chat


async def runs(chat, count):
    await soon(lambda: len(chat.heard(p.RunEnded)) == count)
    return chat.heard(p.RunEnded)[-1]


async def test_a_job_s_end_wakes_the_model_with_a_note(home, lab):
    chat = await with_job(home, lab, GATED)
    assert chat.status.jobs == (p.Job(1, GATED),)
    lab.will(Say("It failed."))
    home.write("go", "")
    assert (await runs(chat, 2)).text == "It failed."
    assert "Exit code 3." in lab.requests[-1].last and "up\nbuilt" in lab.requests[-1].last
    assert chat.status.jobs == (p.Job(1, GATED, False, 3),)
    assert await chat.client.request(p.GetJobLog(chat.id, 1)) == "up\nbuilt\n"
    roles = [message.role for message in (await home.reopen(chat)).messages]
    assert roles == ["user", "assistant", "tool", "assistant", "system", "assistant"]


async def test_during_a_run_the_note_comes_between_steps_with_only_the_tail(home, lab):
    command = "until [ -e go ]; do sleep .01; done; seq 99999; echo '</system-note>'"
    chat = await with_job(home, lab, command)
    lab.will(use("shell", command="touch go; until [ -e on ]; do sleep .01; done"))
    lab.will(use("job", number=1))
    await chat.send(p.Prompt("next"))
    await soon(lambda: not chat.status.jobs[0].running)
    home.write("on", "")
    await chat.settled()
    note = lab.requests[3].last
    assert "99999" in note and len(note) < 2500 and note.count("</system-note>") == 1
    assert "earlier characters were not kept" in chat.results[-1].content
    assert len(chat.heard(p.RunEnded)) == 2


async def test_the_model_sends_input_reads_what_is_new_and_stops_the_job(home, lab):
    chat = await with_job(home, lab, "echo $$ > pid; read a; echo got $a; touch got; sleep 100")
    lab.will(use("job", number=1, input="x"))
    await chat.ask()
    await soon((home.project / "got").exists)
    lab.will(use("job", number=1), use("job", number=1, action="stop"), use("job", number=7))
    await chat.ask()
    *reads, stopped, unknown = (result.content for result in chat.results[1:])
    assert "".join(reads).count("got x") == 1
    assert stopped.endswith("was stopped.") and not alive(pid(home))
    assert unknown.startswith("There is no job 7.")
    assert not [message for message in chat.messages if message.role == "system"]


async def test_input_asks_even_where_it_looks_harmless_and_obeys_deny_rules(home, lab):
    home.use(lab, permissions={"allow": ["shell(bash)", "shell(touch *)"], "deny": ["shell(rm *)"]})
    chat = await with_job(home, lab, "bash", approve="ask")
    lab.will(*(use("job", number=1, input=text) for text in ("touch no", "rm x", "touch yes")))
    chat.verdicts = ["deny", "once"]
    await chat.ask()
    await soon((home.project / "yes").exists)
    assert [result.status for result in chat.results[1:]] == ["blocked", "blocked", "success"]
    asked = chat.heard(p.ApprovalNeeded)[0]
    assert "touch no" in asked.subject and asked.call_id == chat.results[1].tool_call_id
    assert not (home.project / "no").exists()


async def test_a_running_command_moves_to_the_background(home, lab):
    lab.will(use("shell", command=GATED), Say("Later."))
    chat = await home.chat(approve="all")
    with pytest.raises(InputError, match="No command is running"):
        await chat.send(p.MoveToBackground())
    await chat.send(p.Prompt("go"))
    await soon(lambda: chat.heard(p.ToolOutput))
    assert (await chat.do(p.MoveToBackground())).text == "Later."
    assert chat.results[0].content.startswith("up\n") and "job 1" in chat.results[0].content
    home.write("go", "")
    await runs(chat, 2)
    assert lab.requests[-1].last.endswith(":\nbuilt</system-note>")


async def test_what_the_user_starts_or_stops_wakes_no_one_and_is_told_later(home, lab):
    chat = await with_job(home, lab, SERVER)
    await soon(lambda: pid(home))
    await chat.do(p.StopJob(1))
    assert not alive(pid(home)) and chat.status.jobs == (p.Job(1, SERVER, False),)
    await chat.send(p.RunShell(GATED))
    await soon(lambda: chat.heard(p.ToolOutput))
    await chat.do(p.MoveToBackground())
    home.write("go", "")
    await soon(lambda: not chat.status.jobs[1].running)
    await chat.settled()
    assert len(lab.requests) == 2
    await chat.ask()
    assert "was stopped" in lab.requests[2].text and "Exit code 3" in lab.requests[2].text


async def test_a_job_outlasts_an_interrupt_but_not_its_session(home, lab):
    chat = await with_job(home, lab, SERVER)
    lab.will(use("job", number=1, action="wait"))
    await chat.send(p.Prompt("wait"))
    await soon(lambda: len(chat.heard(p.ToolStarted)) == 2 and pid(home))
    assert (await chat.do(p.Interrupt())).status == "interrupted"
    assert alive(pid(home))
    await chat.client.request(p.Close(chat.id))
    assert not alive(pid(home))


async def test_a_session_that_loses_its_window_sees_its_jobs_out(home, lab):
    chat = await with_job(home, lab, f"sleep .2; {GATED}", in_window=True)
    lab.will(Say("It failed."))
    home.write("go", "")
    await chat.client.request(p.CarryOn())
    assert chat.heard(p.RunEnded)[-1].text == "It failed."


async def test_no_key_gets_into_a_job_s_log_or_note(home, lab):
    home.write(".env", "K=sk-lab-secret\n")
    chat = await with_job(home, lab, f"head -c 9 .env; sleep .1; tail -c +10 .env; {GATED}")
    home.write("go", "")
    await runs(chat, 2)
    assert "K=[redacted key]" in await chat.client.request(p.GetJobLog(chat.id, 1))
    assert "sk-lab" not in repr(chat.events) and b"sk-lab-secret" not in home.on_disk()


def test_a_server_does_not_hold_a_headless_run(home, lab):
    lab.will(background(SERVER), Say("It is up."))
    done = home.run("-p", "go", "--approve", "all")
    assert done.stdout == "It is up.\n" and "was stopped" in done.stderr
    assert "Your final answer stops it" in lab.requests[1].last and not alive(pid(home))


def test_a_detached_run_waits_for_a_job_with_a_timeout(home, lab):
    lab.will(background(GATED, timeout=60), Say("Waiting."), Say("It failed."))
    session = home.run("-p", "go", "--approve", "all", "--detach").stdout.strip()
    until(lambda: len(lab.requests) == 2)
    waiting = home.start("session", "wait", session, "--json")
    home.write("go", "")
    assert json.loads(waiting.communicate()[0].splitlines()[-1])["text"] == "It failed."


def test_stopping_a_detached_session_ends_its_jobs(home, lab):
    lab.will(background(SERVER, timeout=60), Say("Waiting."))
    session = home.run("-p", "go", "--approve", "all", "--detach").stdout.strip()
    until(lambda: pid(home))
    home.run("session", "stop", session)
    assert not alive(pid(home))


async def test_a_job_s_timeout_ends_it(home, lab):
    lab.will(background(SERVER, timeout=0.2), use("job", number=1, action="wait"))
    await home.chat(approve="all").ask()
    assert "Timed out after 0.2 s." in lab.requests[-1].text


async def test_git_opens_no_editor_and_asks_for_no_password(home, tool):
    home.env |= dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_ASKPASS"), "sleep 100;")
    subprocess.run(["git", "init", "-q"], cwd=home.project, env=home.env, check=True)
    commit = "git -c user.name=a -c user.email=a@b commit --allow-empty"
    assert "empty commit message" in (await tool("shell", command=commit)).content
    password = "echo url=https://example.invalid | git credential fill"
    assert "terminal prompts disabled" in (await tool("shell", command=password)).content


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
async def test_a_job_in_the_sandbox_takes_input_unasked_and_stays_confined(home, lab):
    chat = await with_job(home, lab, "bash", approve="sandbox")
    lab.will(use("job", number=1, input="touch ../no yes; exit 4", action="wait"))
    await chat.ask()
    assert "has ended. Exit code 4." in chat.results[1].content
    assert (home.project / "yes").exists() and not (home.root / "no").exists()


@pytest.mark.parametrize("arguments", [{"id": 1}, {"job_id": "1"}, {"jobId": 1}, {"job": 1}])
async def test_a_job_s_number_may_have_another_name(home, lab, arguments):
    chat = await with_job(home, lab, SERVER)
    lab.will(use("job", action="stop", **arguments))
    await chat.ask()
    assert "was stopped" in chat.results[-1].content


async def test_a_stopped_job_does_not_keep_its_run_in_memory(home, lab):
    def calls():
        gc.collect()
        return sum(
            type(one) is Call and one.workspace.places.cwd == home.project
            for one in gc.get_objects()
        )

    chat = await with_job(home, lab, SERVER)
    assert calls() == 1
    await chat.do(p.StopJob(1))
    await chat.ask()
    assert calls() == 0
