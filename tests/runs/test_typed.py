"""What the user typed is kept, and what cannot be done with it is refused."""

import os

import pytest

from sessions.errors import InputError
from tui_gateway import protocol as p

from ..support.endpoint import Say, use
from ..support.home import soon
from ..support.terminal import Terminal

ONE, TWO = "data:image/png;base64,b25l", "data:image/png;base64,dHdv"


def test_a_headless_run_leaves_the_window_s_draft_alone(home, lab):
    with Terminal(home) as terminal:
        terminal.ready()
        terminal.send("half a thought")
        terminal.wait(lambda: b"half a thought" in home.on_disk())
    home.run("-p", "hi")
    with Terminal(home) as terminal:
        terminal.see("half a thought")


def test_queued_text_comes_back_after_a_kill_and_is_not_sent(home, lab):
    lab.will(Say("working", end="stall"))
    with Terminal(home, "go") as terminal:
        terminal.see("working")
        terminal.send("turn left sk-lab-secret\r")
        terminal.see("1 queued")
        terminal.send("/queue then stop\r")
        terminal.see("2 queued")
    assert b"sk-lab-secret" not in home.on_disk()
    home.run("-c", "-p", "meanwhile")
    with Terminal(home, "-c") as terminal:
        terminal.see("turn left")
        terminal.see("then stop")
    assert len(lab.requests) == 2 and "turn left" not in lab.requests[1].text


async def test_queued_text_that_was_sent_does_not_come_back(home, lab):
    lab.will(use("glob", pattern="*"))
    chat = await home.chat(in_window=True)
    for prompt in (p.Prompt("go"), p.Prompt("left"), p.Prompt("later", later=True)):
        await chat.send(prompt)
    await chat.settled()
    assert [request.last for request in lab.requests[1:]] == ["left", "later"]
    for again in (await home.reopen(chat, in_window=True), await home.chat(in_window=True)):
        await again.client.request(p.Preload(again.id))
        assert not again.heard(p.TextReturned)


async def test_returned_prompts_keep_their_images(home, lab):
    lab.will(Say("so far", end="stall"))
    chat = await home.chat()
    await chat.send(p.Prompt("first", images=(ONE,)))
    await soon(lambda: chat.heard(p.Delta))
    await chat.send(p.Prompt("", images=(TWO,)))
    await chat.do(p.Interrupt())
    await chat.do(p.Rewind(0))
    home.use(lab, {"api_key": "${UNSET}"})
    await chat.do(p.Prompt("unsent", images=(ONE, TWO)))
    assert chat.heard(p.TextReturned) == [
        p.TextReturned("", (TWO,)),
        p.TextReturned("first", (ONE,)),
        p.TextReturned("unsent", (ONE, TWO)),
    ]


async def test_retry_does_not_send_the_user_s_command_to_the_model(home, lab):
    chat = await home.chat()
    await chat.do(p.RunShell("echo hi"))
    with pytest.raises(InputError, match="your own command"):
        await chat.do(p.Retry())
    assert not lab.requests and len(chat.messages) == 3


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("~no-such-user", "no user 'no-such-user'"),
        ("loop", "symbolic links"),
        ("file", "Not a directory"),
        ("gone", "No such file"),
        ("a\0b", "null"),
        ("x" * 5000, "too long"),
    ],
    ids=lambda value: value[:12].replace("\0", ""),
)
async def test_cd_says_why_it_cannot_go_there(home, lab, name, words):
    home.write("file", "")
    (home.project / "loop").symlink_to("loop")
    chat = await home.chat()
    with pytest.raises(InputError, match=words):
        await chat.send(p.MoveTo(name))
    assert chat.status.cwd == str(home.project)


async def test_a_session_in_a_folder_with_a_latin_1_name_is_stored_and_finds_it_again(home, lab):
    (folder := home.root / os.fsdecode(b"caf\xe9")).mkdir()
    chat = await home.chat(cwd=folder)
    assert (await chat.do(p.RunShell("true"))).status == "ok"
    latest = await chat.client.request(p.Open(cwd=chat.status.cwd, latest=True))
    assert latest.session == chat.id
    chat = await home.reopen(chat)
    await chat.do(p.MoveTo(chat.opened.own_folder))
    await chat.do(p.RunShell("touch here"))
    assert (folder / "here").exists()
