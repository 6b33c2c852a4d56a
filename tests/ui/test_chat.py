import asyncio

import pytest
from textual import events

from hermes_cli.tui.slash.table import COMMANDS, named
from tui_gateway import protocol as p

from ..support.endpoint import Fail, Say, use
from ..support.home import exchange, soon
from .driver import window

ROUTE = {"model": "m", "model_config": {"provider": "custom:lab"}}


def long_session(home, count=2000):
    home.load(
        {
            "id": "long",
            **ROUTE,
            "messages": exchange(*(f"message {n} " + "word " * 30 for n in range(count))),
        }
    )


async def test_outside_text_is_never_markup(home, lab):
    nasty = "[/ [bold]x[/oops] [@click=app.quit]y"
    lab.will(
        Say(f"`{nasty}`", reasoning=nasty),
        use("shell", command=f"echo '{nasty}\x1b[?1049h'"),
        Fail(400, nasty),
    )
    async with window(home, size=(80, 40)) as ui:
        await ui.ask(nasty)
        await ui.enter("again")
        await ui.see(r"y\x1b[?1049h")
        await asyncio.sleep(0.7)
        await ui.press("enter")
        await ui.see("HTTP 400")
        await ui.press("ctrl+o")
        assert ui.text.count(nasty) == 7 and "\x1b" not in ui.text
        for command in ("/status", "/resume", "/rewind", "/tree", "/delete"):
            await ui.enter(command)
            await ui.see(nasty)
            await ui.press("escape")


async def test_a_paste_is_one_insertion_and_a_huge_one_folds(home, lab):
    big = "".join(f"line {n}\n" for n in range(500))
    async with window(home) as ui:
        await ui.paste("a\r\nb\r\nc\r\n")
        await ui.press("x", "ctrl+j", "shift+enter")
        await ui.paste(big)
        await ui.see("[pasted #1: 501 lines]")
        assert not lab.requests
        await ui.ask("!")
    assert lab.requests[0].last.endswith(f"a\nb\nc\nx\n\n{big}!")


async def test_earlier_prompts_come_back_from_any_session(home, lab):
    home.load({"messages": exchange("older prompt", "a", "newer prompt", "b")})
    async with window(home) as ui:
        await ui.paste("typing")
        await ui.press("up", "up")
        assert ui.app.composer.text == "older prompt"
        await ui.press("down", "down")
        assert ui.app.composer.text == "typing"
        await ui.press("ctrl+c", "ctrl+r", *"oldp", "enter")
        assert ui.app.composer.text == "older prompt"


async def test_commands_arguments_and_files_complete(home, lab):
    home.write("src/my parser.py", "")
    async with window(home) as ui:
        await ui.press(*"/rsng", "tab", *"xh", "tab")
        assert ui.app.composer.text == "/reasoning xhigh"
        await ui.press("enter", *"see @prsr")
        await ui.see("src/my parser.py")
        await ui.press("enter")
        assert ui.app.composer.text == 'see @"src/my parser.py" '
        await ui.see("custom:lab · m · xhigh")


async def test_ctrl_c_clears_then_interrupts_then_quits(home, lab):
    lab.will(Say("thinking about it", end="stall"))
    async with window(home) as ui:
        await ui.enter("go")
        await ui.see("thinking about it")
        await ui.press("x", "ctrl+c")
        assert ui.app.composer.text == "" and ui.app.tab.running
        await ui.press("ctrl+c")
        await ui.see("interrupted")
        assert ui.app.return_code is None
        await ui.press("ctrl+c")
        assert ui.app.return_code == 0


async def test_what_cannot_be_sent_goes_back_to_the_composer(home, lab):
    async with window(home) as ui:
        await ui.enter("/nonsense here")
        await ui.see("no command /nonsense")
        assert ui.app.composer.text == "/nonsense here"
        (home.folder / "config.toml").write_text("[broken")
        await ui.press("ctrl+c")
        await ui.ask("my words")
        await ui.see("not valid TOML")
        assert ui.app.composer.text == "my words"


async def test_the_view_follows_only_at_the_bottom_and_holds_its_place_on_resize(home, lab):
    long_session(home)
    lab.will(Say("line\n\n" * 60 + "THE END", pause=0.01))
    async with window(home, "long") as ui:
        await ui.see("message 1999")
        await ui.enter("go")
        await ui.see("line")
        await ui.press(*["pageup"] * 9)
        top = next(line[:16] for line in ui.text.split("\n") if "message" in line)
        await ui.settled()
        await ui.pilot.resize_terminal(60, 15)
        assert top in ui.text and "THE END" not in ui.text
        await ui.press("ctrl+home")
        await ui.see("message 0 ")
        await ui.press("ctrl+end")
        await ui.see("THE END")


async def test_a_mouse_selection_is_copied_without_its_wraps(home, lab):
    paragraph = "START " + "several words " * 12 + "END"
    lab.will(f"{paragraph}\n\n```make\nall:\n\tcc {'x' * 90} LAST\n```")
    async with window(home) as ui:
        await ui.ask("go")
        await ui.see("LAST")
        x, y = ui.where("LAST")
        await ui.pilot.mouse_down(offset=ui.where("START"))
        ui.app.screen._forward_event(
            events.MouseMove(None, x + 3, y, 0, 0, 1, False, False, False, x + 3, y)
        )
        await ui.pilot.mouse_up(offset=(x + 3, y))
        await ui.see("may not copy it")
        assert ui.app.clipboard == f"{paragraph}\n\nall:\n\tcc {'x' * 90} LAST"


async def test_keys_do_what_the_mouse_does(home, lab):
    reply = "Some **bold** text.\n\n```sh\nmake\ttest\n```"
    lab.will(Say(reply, reasoning="secret plan"))
    async with window(home) as ui:
        await ui.ask("go")
        await ui.see("make")
        await ui.pilot.click(offset=ui.where("Reasoning"))
        await ui.see("secret plan")
        await ui.press("shift+tab", "enter")
        await ui.see("secret plan", False)
        for keys, copied in (
            (["G", "y"], "make\ttest"),
            (["k", "k", "k", "y"], reply),
            (["v", "y"], "Some bold text."),
            (["escape", "ctrl+y"], reply),
        ):
            await ui.press(*keys)
            await soon(lambda copied=copied: ui.app.clipboard == copied, 5)
        await ui.enter("/copy code")
        await soon(lambda: ui.app.clipboard == "make\ttest")


async def test_find_and_search_open_at_the_hit(home, lab):
    long_session(home)
    async with window(home) as ui:
        await ui.enter("/search 1234")
        await ui.see("message 1234")
        await ui.press("enter")
        await ui.see("▌› message 1234")
        await ui.press("ctrl+f", *"MESSAGE 77", "enter")
        await ui.see("▌message 779")
        await ui.press("n")
        await ui.see("▌› message 778")
        await ui.press("f")
        await ui.see("This is a fork")
        assert len(ui.app.tab.state.messages) == 779


async def test_an_approval_shows_the_diff_and_a_denial_carries_its_reason(home, lab):
    home.write("f", "old\n")
    lab.will(use("edit_file", path="f", old="old", new="new"))
    async with window(home) as ui:
        await ui.enter("go")
        await ui.see("+new")
        await asyncio.sleep(0.7)
        await ui.press("4")
        await ui.enter("use g")
        await ui.see("(blocked)")
        await ui.settled()
    assert lab.requests[1].last == "Denied by the user. use g"


async def test_keys_meant_for_the_composer_do_not_answer_an_approval(home, lab):
    lab.will(use("shell", command="touch ran"))
    async with window(home) as ui:
        await ui.enter("go")
        await ui.see("Allow shell?")
        ui.app.screen._typed_at = float("inf")
        await ui.press("1")
        await ui.press("escape")
        await ui.see("(cancelled)")
        assert ui.app.composer.text == "1" and not (home.project / "ran").exists()


async def test_other_sessions_run_on_and_are_marked(home, lab, monkeypatch):
    lab.will(
        use("shell", command="until [ -e go ]; do sleep .01; done"),
        "second's reply",
        use("write_file", path="../x", content=""),
    )
    async with window(home) as ui:
        bells = []
        monkeypatch.setattr(ui.app, "bell", lambda: bells.append(1))
        await ui.enter("first")
        await ui.see("Allow shell?")
        await asyncio.sleep(0.7)
        await ui.press("enter", "d", "ctrl+n")
        await ui.ask("second")
        await ui.see("1… ")
        home.write("go", "")
        await ui.see("1! ")
        await ui.press("ctrl+t")
        await ui.see("Allow write_file?")
        await ui.press("ctrl+t")
        await ui.see("second's reply")
        await ui.press("ctrl+t")
        await ui.see("Allow write_file?")
        await ui.press("escape")
        await ui.see("Allow write_file?", False)
        assert ui.app.composer.text == "d"
        await ui.press("ctrl+c")
        await ui.enter("/bg third")
        await ui.see("3✓")
        assert len(bells) == 2


async def test_undo_edit_retry_and_tree(home, lab):
    lab.will(
        "reply one",
        use("write_file", path="f", content="x"),
        "reply two",
        "reply three",
        "reply four",
    )
    async with window(home, approve="edits") as ui:
        await ui.ask("one")
        await ui.ask("two")
        await ui.enter("/undo")
        await ui.see("Deleted f.")
        assert ui.app.composer.text == "two" and "reply two" not in ui.text
        await ui.ask(" changed")
        await ui.ask("/retry")
        await ui.see("reply four")
        await ui.enter("/tree")
        await ui.enter("reply two")
        await ui.see("Branches", False)
        await ui.see("reply two")
        await ui.enter("/edit")
        await ui.enter("one")
        await soon(lambda: ui.app.composer.text == "one" and not ui.app.tab.state.messages)


async def test_a_session_open_elsewhere_can_be_typed_in_forked_and_left(home, lab):
    lab.will("first", "second", "in the fork", Say("half a reply", end="stall"))
    host = home.chat()
    await host.ask("theirs")
    async with window(home, host.id) as ui:
        await ui.see("theirs")
        await ui.ask("mine")
        await ui.enter("/fork")
        await ui.ask("only here")
        await host.send(p.Prompt("go on"))
        await ui.press("ctrl+t")
        await ui.see("half a reply")
        await ui.enter("/close")
        await ui.see("in the fork")
    assert [message.content for message in host.messages][2:] == ["mine", "second", "go on"]
    assert host.state.running


async def test_a_session_from_another_folder_offers_its_own(home, lab):
    home.load(
        {"id": "far", **ROUTE, "cwd": str(home.root / "user"), "messages": exchange("a", "b")}
    )
    async with window(home, "far") as ui:
        await ui.see("from another folder")
        await ui.press("enter")
        await ui.ask("hi")
    assert f"Working folder: {home.root}/user" in lab.requests[0].text


async def test_the_status_line_tells_of_retries_backups_fallbacks_and_cost(home, lab, other):
    home.use(
        lab,
        {"backup_keys": ["sk-lab-backup"], "context_length": 10_000},
        providers={"b": {"base_url": other.url}},
        fallback=[{"provider": "b", "model": "x"}],
    )
    lab.will(Fail(402), Fail(429, headers={"Retry-After": "40"}), Fail(400))
    other.will(
        Say(
            "ok",
            usage={
                "prompt_tokens": 2000,
                "completion_tokens": 500,
                "cost": 0.5,
                "cached_tokens": 1500,
            },
        )
    )
    async with window(home, size=(150, 30)) as ui:
        await ui.enter("go")
        await ui.see("Retry in 39 s")
        await ui.press("escape")
        await ui.see("primary next tried at")
        await ui.ask("again")
        await ui.see("answered by custom:b · x")
        await ui.see("context 25% of 10k · $0.50 · 2.0k↑ 500↓ · cache 75%")
        await ui.enter("/usage")
        await ui.see("1,500")
        assert "custom:b · x │" in ui.text


async def test_the_meter_learns_the_window_from_the_endpoint(home, lab):
    lab.models = [{"id": "m", "meta": {"n_ctx": 8000, "n_ctx_train": 99_000}}]
    async with window(home) as ui:
        await ui.ask("hi")
        await ui.see("% of 8.0k")


async def test_theme_export_and_delete(home, lab):
    async with window(home) as ui:
        await ui.ask("uniqueword")
        await ui.enter("/skin light")
        await ui.enter("/save out.html")
        assert "uniqueword" in (home.project / "out.html").read_text()
        await ui.enter("/delete")
        await ui.press("2")
        await ui.see("Deleted")
    assert b"uniqueword" not in home.on_disk()
    async with window(home) as ui:
        assert ui.app.theme == "light"


@pytest.mark.parametrize("stored", [False, True])
async def test_every_command_runs_from_the_palette_s_table(home, lab, stored):
    async with window(home, size=(60, 15)) as ui:
        if stored:
            await ui.ask("hi")
        for command in COMMANDS:
            if command.names[0] not in ("quit", "detach"):
                ui.app.action_slash(f"/{command.names[0]} {'x' * ('<' in command.takes)}")
                await ui.pilot.pause()
                while len(ui.app.screen_stack) > 1:
                    await ui.press("escape")
                await ui.settled()
        assert ui.app.failure is None
        await ui.press("ctrl+p", *"versi", "enter")
        await ui.see("hermes-tui 0.")


def test_hermes_agent_s_names_work():
    names = (
        "new reset clear resume sessions title branch fork history save retry undo status "
        "quit exit compress compact rollback usage queue q steer bg btw stop model reasoning "
        "prompt compose image copy skin verbose redraw config yolo tools skills reload "
        "reload-mcp help version v"
    )
    assert [name for name in names.split() if not named(name)] == []
    assert named("q") is named("queue")
