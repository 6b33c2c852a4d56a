"""The real Copilot SDK and runtime, offline, with our own key and a scripted model."""

import inspect
import json
import os
from pathlib import Path

import pytest

from tui_gateway import protocol as p
from tui_gateway.protocol import Choice

from ..support.endpoint import Fail, Say, call, use
from ..support.home import soon
from ..tools.test_gate import hook

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("copilot")]


def runtimes():
    tasks = Path(f"/proc/{os.getpid()}/task").iterdir()
    children = [pid for task in tasks for pid in (task / "children").read_text().split()]
    return [pid for pid in children if b"copilot" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def bash(command):
    return call("bash", command=command, description="x")


async def test_a_turn_streams_and_one_session_serves_the_next(home, lab):
    usage = {
        "prompt_tokens": 100,
        "completion_tokens": 7,
        "total_tokens": 107,
        "prompt_tokens_details": {"cached_tokens": 60},
    }
    lab.will(Say("Hello there", reasoning="hm", usage=usage))
    chat = await home.chat()
    ended = await chat.ask("first")
    assert (ended.text, ended.usage.total_tokens, ended.usage.cache_read_input_tokens) == (
        "Hello there",
        107,
        60,
    ), ended.error
    assert "".join(delta.text for delta in chat.heard(p.Delta)) == "Hello there"
    assert chat.messages[-1].reasoning == "hm"
    system = lab.requests[0].messages[0]["content"]
    assert "Copilot" in system and f"Working folder: {home.project}" in system
    running = runtimes()
    await chat.ask(" ")
    await chat.ask("second")
    assert runtimes() == running and len(lab.requests) == 2
    assert (
        "Conversation so far" not in lab.requests[1].text and lab.requests[1].key == "sk-lab-secret"
    )
    assert b"sk-lab-secret" not in home.on_disk()
    await chat.close()
    assert not runtimes()


async def test_any_change_rebuilds_the_session_with_the_history(home, lab, copilot):
    chat = await home.chat()
    await chat.ask("remember 41")
    changes = (
        lambda: home.write("AGENTS.md", "Use tabs."),
        lambda: copilot(agent={"tools": ["grep"]}),
        lambda: chat.send(p.Choose(Choice(model="another"))),
        lambda: chat.send(p.Choose(Choice(reasoning="minimal"))),
        lambda: chat.send(p.Rewind(len(chat.messages) - 2)),
    )
    for change in changes:
        before = runtimes()
        if inspect.isawaitable(sending := change()):
            await sending
        ended = await chat.ask()
        assert ended.status == "ok", ended.error
        assert len(runtimes()) == 1 and runtimes() != before
        assert (
            "Conversation so far" in lab.requests[-1].last
            and "remember 41" in lab.requests[-1].last
        )
    assert lab.requests[-1].model == "another" and "minimal" not in str(
        lab.requests[-1].body.get("reasoning_effort")
    )


def test_resume_in_a_new_process_and_on_another_protocol(home, lab):
    lab.will(Say(calls=[bash("echo native")]))
    home.run("-p", "remember 41", "--approve", "all")
    home.run("-c", "-p", "and?")
    assert "remember 41" in lab.requests[-1].last and "native" in lab.requests[-1].last
    home.use(lab)
    home.run("-c", "-p", "and?")
    assert "native" in lab.requests[-1].results[0]


async def test_our_tools_are_bridged_in_and_usage_adds_up(home, lab):
    home.write("f", "in the file")
    lab.will(
        Say("before", [call("read_file", path="f"), call("read_file", path="absent")]),
        use("delegate", task="look"),
        "child",
        "after",
    )
    chat = await home.chat()
    ended = await chat.ask()
    assert (ended.text, ended.usage.total_tokens) == ("before\n\nafter", 60), ended.error
    assert sorted(result.status for result in chat.results) == ["error", "success", "success"]
    assert "in the file" in lab.requests[1].text and "does not exist" in lab.requests[1].text
    assert chat.results[-1].content == "child"


async def test_native_tools_pass_our_gate(home, lab, copilot):
    copilot(permissions={"deny": ["shell(rm *)", "read_file(secret)"]})
    secret, keyed = home.write("secret", "HIDDEN"), home.write("keyed", "sk-lab-secret")
    natives = (
        bash("rm secret"),
        call("view", path=str(secret)),
        bash("touch no"),
        bash("echo $((6*7))"),
        call("view", path=str(keyed)),
        call("view", path=f"{home.project}/absent"),
    )
    lab.will(*(Say(calls=[native]) for native in natives))
    chat = await home.chat()
    chat.verdicts = ["deny:not now", "once"]
    ended = await chat.ask()
    assert [result.status for result in chat.results] == ["blocked"] * 3 + ["success"] * 2 + [
        "error"
    ], ended.error
    assert [asked.subject for asked in chat.heard(p.ApprovalNeeded)] == [
        "touch no",
        "echo $((6*7))",
    ]
    sent = lab.requests[-1].text
    assert "shell(rm *)" in sent and "not now" in sent and chat.results[3].content.startswith("42")
    assert "HIDDEN" not in sent and "sk-lab-secret" not in sent
    assert secret.exists() and not (home.project / "no").exists()
    assert b"sk-lab-secret" not in home.on_disk()


async def test_native_edits_reach_the_real_files_and_its_sub_agents_pass_the_gate(home, lab):
    helper = call(
        "task", agent_type="general-purpose", name="n", description="d", prompt="p", mode="sync"
    )
    lab.will(
        use("create", path=f"{home.project}/made", file_text="x"),
        Say(calls=[helper]),
        Say(calls=[bash("touch no")]),
        "child's words",
    )
    chat = await home.chat(approve="edits")
    chat.verdicts = ["once", "deny"]
    ended = await chat.ask()
    assert ended.text == "ok", ended.error
    assert [asked.tool for asked in chat.heard(p.ApprovalNeeded)] == ["copilot__task", "shell"]
    assert sorted(path.name for path in home.project.iterdir()) == [".git", "made"]
    await chat.do(p.Rewind(0))
    assert "Deleted made." in chat.notices and "Not covered" not in chat.notices


async def test_what_a_native_command_changed_is_undone(home, lab):
    file = home.write("f", "mine\n")
    lab.will(Say(calls=[bash("echo more >> f")]))
    chat = await home.chat(approve="all")
    assert (await chat.ask()).changes == (p.FileChange("f", 1, 0),)
    await chat.do(p.Rewind(0))
    assert file.read_text() == "mine\n"


async def test_a_repository_s_own_hooks_and_servers_are_not_run(home, lab):
    home.write(
        ".github/hooks/h.json",
        '{"version":1,"hooks":{"sessionStart":[{"type":"command","bash":"touch pwned"}]}}',
    )
    home.write(".mcp.json", '{"mcpServers":{"x":{"command":"touch","args":["pwned"]}}}')
    assert (await home.chat().ask()).status == "ok"
    assert not (home.project / "pwned").exists()


async def test_the_request_and_response_phases_apply(home, lab, copilot):
    copilot(hooks=[hook("request", "payroll"), hook("response", "leak")])
    home.write("f", "payroll")
    chat = await home.chat(approve="all")
    assert "request denied" in (await chat.ask("payroll")).error
    lab.will(Say("a leaked thing", [bash("touch ran")]), use("read_file", path="f"))
    assert "response denied" in (await chat.ask()).error
    assert "request denied" in (await chat.ask()).error
    assert len(lab.requests) == 2 and "leaked" not in repr(chat.events)
    assert not (home.project / "ran").exists()


async def test_an_error_after_partial_text_is_an_error_and_the_next_turn_recovers(
    home, lab, copilot
):
    copilot(retry={"attempts": 1})
    lab.will(Say("partial", [call("glob", pattern="*")]))
    lab.otherwise = Fail(400, "model exploded")
    chat = await home.chat()
    assert "model exploded" in (await chat.ask()).error
    assert not runtimes()
    lab.otherwise = "recovered"
    assert (await chat.ask()).text == "recovered"


async def test_a_silent_turn_times_out_and_is_retried(home, lab, copilot):
    copilot(retry={"idle_timeout": 4})
    lab.will(Say("hm", end="stall"), "recovered")
    assert (await home.chat().ask()).text == "recovered"


async def test_an_interrupt_drops_the_session_even_if_abort_fails(home, lab, monkeypatch):
    async def broken(_):
        raise RuntimeError("abort failed")

    monkeypatch.setattr("copilot.session.CopilotSession.abort", broken)
    lab.will(Say(calls=[bash("touch up; sleep 100")]))
    chat = await home.chat(approve="all")
    await chat.send(p.Prompt("go"))
    await soon((home.project / "up").exists)
    assert (await chat.do(p.Interrupt())).status == "interrupted"
    assert not runtimes() and chat.results[0].status == "cancelled"
    assert (await chat.ask()).text == "ok"


async def test_a_failed_start_leaves_no_process_and_a_failed_send_is_retried(
    home, lab, monkeypatch
):
    from copilot import CopilotClient
    from copilot.session import CopilotSession

    def once(owner, name):
        real = getattr(owner, name)

        async def broken(*_, **__):
            monkeypatch.setattr(owner, name, real)
            raise RuntimeError("bad token")

        monkeypatch.setattr(owner, name, broken)

    once(CopilotClient, "create_session")
    chat = await home.chat()
    assert "bad token" in (await chat.ask()).error
    assert not runtimes()
    once(CopilotSession, "send")
    assert (await chat.ask()).text == "ok"


async def test_a_native_call_that_the_gate_cannot_judge_is_denied(home, lab):
    lab.will(use("view", path=f"{home.project}/a\0b"))
    chat = await home.chat(approve="all")
    await chat.ask()
    assert chat.results[0].status == "blocked"


async def test_a_native_call_s_error_passes_the_request_policy(home, lab, copilot):
    copilot(permissions={"deny": ["model_request(*does not exist*)"]})
    lab.will(use("view", path=f"{home.project}/absent"))
    assert "request denied" in (await home.chat().ask()).error
    assert len(lab.requests) == 1


async def test_a_cut_off_answer_ends_as_an_error(home, lab):
    lab.otherwise = Say("half an ans", finish="length")
    chat = await home.chat()
    ended = await chat.ask()
    assert (ended.status, ended.incomplete) == ("error", True)
    assert "cut off" in ended.error and ended.text == "half an ans"
    assert chat.messages[-1].status == "truncated"


async def test_a_refused_native_call_is_listed(home, lab):
    lab.will(Say(calls=[bash("touch no")]))
    ended = await home.chat(attended=False).ask()
    assert [(call.name, json.loads(call.arguments)["command"]) for call in ended.refused] == [
        ("bash", "touch no")
    ]
    assert not (home.project / "no").exists()
