"""The checklist, questions to the user, and the branch in a session's status."""

import pytest

from sessions.activity import state_name
from tui_gateway import protocol as p

from ..support.endpoint import Say, use
from ..support.home import soon

ITEMS = ["[x] read", "[>] fix", "test"]
TODOS = (p.Todo("read", "done"), p.Todo("fix", "in_progress"), p.Todo("test"))
STATES = {"read": "completed", "fix": "in_progress", "test": "pending"}


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("todo", {"items": ITEMS}),
        ("todo", {"items": [{"text": t, "status": s} for t, s in STATES.items()]}),
        ("todo", {"items": [ITEMS[0], {"content": "fix", "status": "in_progress"}, "test"]}),
        ("TodoWrite", {"todos": [{"content": t, "status": s} for t, s in STATES.items()]}),
        ("update_plan", {"plan": [{"step": t, "status": s} for t, s in STATES.items()]}),
    ],
)
async def test_a_checklist_is_understood_as_models_write_it(home, lab, name, arguments):
    lab.will(use(name, **arguments), use("todo", wrong=1))
    chat = await home.chat()
    await chat.ask()
    assert chat.status.todos == TODOS


async def test_the_checklist_survives_compaction_and_resume_and_follows_undo(home, lab):
    lab.will(use("todo", items=ITEMS))
    chat = await home.chat()
    for _ in range(4):
        await chat.ask("word " * 300)
    lab.will(Say("A summary."))
    assert (await chat.do(p.Compact())).status == "ok"
    chat = await home.reopen(chat)
    assert chat.status.todos == TODOS
    position = len(chat.messages)
    lab.will(use("todo", items=[]))
    await chat.ask()
    assert not lab.requests[-2].results and "[>] fix" in lab.requests[-2].text
    assert chat.status.todos == ()
    await chat.do(p.Rewind(position))
    assert chat.status.todos == TODOS


async def asked(home, lab):
    lab.will(use("ask_user", question="Which?", choices=["a", "b"]))
    chat = await home.chat()
    await chat.send(p.Prompt("go"))
    return chat, (await soon(lambda: chat.heard(p.QuestionAsked)))[0]


async def test_a_question_waits_and_the_first_reply_from_any_window_wins(home, lab):
    chat, question = await asked(home, lab)
    assert (question.text, question.choices) == ("Which?", ("a", "b"))
    store = home.store()
    await soon(lambda: store.recall(state_name(store.find(chat.id))) == "waiting")
    other = await home.chat(chat.id, in_window=True)
    assert list(other.state.progress.questions.values()) == [question]
    await other.send(p.Reply(question.question, "neither"))
    await chat.do(p.Reply(question.question, "a"))
    assert lab.requests[-1].last == "The user answered: neither"
    assert question.call_id == chat.results[0].tool_call_id and not chat.state.progress.questions


async def test_an_interrupt_takes_the_question_back(home, lab):
    chat, _ = await asked(home, lab)
    assert (await chat.do(p.Interrupt())).status == "interrupted"
    assert not chat.state.progress.questions


async def test_with_no_one_there_the_model_is_told_so(tool):
    assert (await tool("ask_user", question="Which?")).content.startswith("No one is there")


async def test_the_status_follows_the_git_branch(home, lab):
    home.write(".git/HEAD", "ref: refs/heads/main\n")
    chat = await home.chat(cwd=home.write("src/a", "").parent)
    assert chat.status.branch == "main"
    await chat.do(p.RunShell("echo ref: refs/heads/fix > ../.git/HEAD"))
    assert chat.status.branch == "fix"
