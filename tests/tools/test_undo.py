"""Undo, redo, the changes of a run, and their review."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from sessions import checkpoints
from sessions.errors import InputError
from tui_gateway import protocol as p
from tui_gateway.policy import looks
from tui_gateway.protocol.changes import GetChanges
from tui_gateway.protocol.library import Delete, Fork
from tui_gateway.session.undo import disk, snapshots

from ..support.endpoint import Say, call, use
from ..support.home import soon


async def two_turns(home, lab):
    home.write("f", "zero\r\n")
    lab.will(use("edit_file", path="f", old="zero", new="one"), "did one")
    lab.will(
        Say(
            calls=[
                call("edit_file", path="f", old="one", new="two"),
                call("write_file", path="new", content="x"),
                call("shell", command="touch by-shell"),
            ]
        ),
        "did two",
    )
    chat = await home.chat(approve="all")
    await chat.ask("first")
    await chat.ask("second")
    return await home.reopen(chat)


@pytest.mark.parametrize(("conversation", "files"), [(True, True), (True, False), (False, True)])
async def test_rewind_takes_back_the_conversation_the_files_or_both_after_a_resume(
    home, lab, conversation, files
):
    chat = await two_turns(home, lab)
    last_prompt = max(at for at, message in enumerate(chat.messages) if message.role == "user")
    await chat.do(p.Rewind(last_prompt, conversation, files))
    assert (home.project / "f").read_bytes() == (b"one\r\n" if files else b"two\r\n")
    assert (home.project / "new").exists() != files
    assert (home.project / "by-shell").exists() != files
    assert [event.text for event in chat.heard(p.TextReturned)] == ["second"] * conversation
    await chat.ask()
    assert ("did two" in lab.requests[-1].text) != conversation


async def test_rewind_never_overwrites_the_user_s_later_edit(home, lab):
    chat = await two_turns(home, lab)
    home.write("f", "mine")
    await chat.do(p.Rewind(0))
    assert (home.project / "f").read_text() == "mine" and not (home.project / "new").exists()
    assert "f was changed by someone else" in chat.notices


async def test_retry_makes_a_branch_and_the_old_one_can_be_checked_out(home, lab):
    lab.will("first try", "second try")
    chat = await home.chat()
    await chat.ask()
    await chat.do(p.Retry())
    assert lab.requests[0].raw == lab.requests[1].raw
    old, _ = home.store().tips(home.store().find(chat.id))
    await chat.do(p.Checkout(old))
    assert [message.content for message in chat.messages] == ["hi", "first try"]


@pytest.fixture(params=["in the baseline", "just written"])
def either_age(request, monkeypatch):
    if request.param == "in the baseline":
        monkeypatch.setattr(snapshots, "_SETTLED_SECONDS", -60)
        monkeypatch.setattr(snapshots, "_FEW_FILES", 0)


def sh(home, script):
    subprocess.run(["bash", "-ec", script], cwd=home.project, check=True, capture_output=True)


def tree(folder):
    return {
        path: (path.lstat().st_mode, os.readlink(path) if path.is_symlink() else path.read_bytes())
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


async def ran(home, lab, *commands, **options):
    lab.will(*(use("shell", command=command) for command in commands), "done")
    chat = await home.chat(approve="all", **options)
    await chat.ask()
    return chat


async def changes(chat, scope):
    return await chat.client.request(GetChanges(chat.id, scope))


@pytest.mark.parametrize("repository", ["true", "git init -q; git add a d"])
@pytest.mark.parametrize(
    "command",
    [
        "sed -i s/one/1/ a d/b nested/n; rm run; mkdir -p x/y; echo new > x/y/z",
        "chmod 644 run; chmod +x a; rm link; ln -s d/b link",
        "rm -r d; echo file > d; rm a; mkdir a; echo in > a/in",
        "mv d e; ln -s e d; rm link; echo plain > link",
        "printf '\\0\\377' > a; echo x > $'bad\\377\\nname'; echo y > ':(top)*'; false",
        "rm .gitignore",
        "git init -q logs; cp -p a copy; touch -d 2001-01-01 old",
    ],
)
async def test_undo_and_redo_cover_what_a_command_did(home, lab, either_age, repository, command):
    sh(
        home,
        "mkdir d nested logs; echo one | tee a d/b nested/n logs/x.log run out.log; chmod 700 run",
    )
    sh(home, f"ln -s a link; echo '*.log' > .gitignore; git init -q nested; {repository}")
    before = tree(home.project)
    chat = await ran(home, lab, command)
    shutil.rmtree(home.project / "logs/.git", ignore_errors=True)
    after = tree(home.project)
    assert after != before
    await chat.do(p.Rewind(0))
    assert tree(home.project) == before and not (home.project / "x").exists()
    assert "Left as" not in chat.notices and not chat.messages
    chat = await home.reopen(chat)
    await chat.do(p.Redo())
    assert tree(home.project) == after and chat.messages[-1].content == "done"
    with pytest.raises(InputError, match="nothing to redo"):
        await chat.send(p.Redo())


async def test_a_file_that_was_written_and_then_removed_comes_back(home, lab):
    home.write("old", "only copy")
    lab.will(use("write_file", path="new", content="only copy"))
    chat = await ran(home, lab, "rm old")
    await chat.do(p.Rewind(0))
    assert [path.name for path in tree(home.project)] == ["old"]


async def test_a_file_that_was_moved_in_from_an_ignored_place_is_kept(home, lab):
    home.write(".gitignore", "*.log")
    home.write("out.log", "only copy")
    if not disk.births([str(home.project)]):
        pytest.skip("this file system does not say when a file was made")
    chat = await ran(home, lab, "mv out.log out.txt")
    await chat.do(p.Rewind(0))
    assert (home.project / "out.txt").exists() and "out.txt (moved here" in chat.notices


async def test_retry_starts_from_the_files_as_they_were(home, lab):
    file = home.write("f", "0")
    chat = await ran(home, lab, "printf 1 >> f")
    lab.will(use("shell", command="printf 2 >> f"), "again")
    await chat.do(p.Retry())
    assert file.read_text() == "02"
    await chat.do(p.Rewind(0))
    assert file.read_text() == "0"


async def test_what_the_user_changes_between_steps_is_not_the_run_s(home, lab):
    home.write("f", "a\n")
    lab.will(use("shell", command="echo b >> f"), use("shell", command="echo d >> f"), "done")
    chat = await home.chat()
    await chat.send(p.Prompt("go"))
    for count in (1, 2):
        await soon(lambda count=count: len(chat.heard(p.ApprovalNeeded)) == count)
        if count == 2:
            sh(home, "echo mine | tee -a f notes")
        await chat.send(p.Answer(chat.heard(p.ApprovalNeeded)[-1].approval, "once"))
    await chat.settled()
    assert chat.heard(p.RunEnded)[0].changes == (p.FileChange("f", 2, 0),)
    await chat.do(p.Rewind(0))
    assert (home.project / "f").read_text() == "a\nb\nmine\n" and (home.project / "notes").exists()


async def test_an_interrupted_command_is_covered(home, lab):
    lab.will(use("shell", command="echo x > made; sleep 60"))
    chat = await home.chat(approve="all")
    await chat.send(p.Prompt("go"))
    await soon(lambda: (home.project / "made").exists() and (home.project / "made").read_text())
    assert (await chat.do(p.Interrupt())).changes == (p.FileChange("made", 1, 0),)
    await chat.do(p.Rewind(0))
    assert not tree(home.project)


@pytest.mark.parametrize(
    ("conversation", "files", "told"), [(False, True, "undid your"), (True, False, "remain in f")]
)
async def test_the_model_is_told_once_where_the_files_differ(home, lab, conversation, files, told):
    chat = await ran(home, lab, "touch f")
    await chat.do(p.Rewind(0, conversation, files))
    chat = await home.reopen(chat)
    await chat.ask()
    await chat.ask()
    assert told in lab.requests[-2].last and lab.requests[-1].text.count(told) == 1


async def test_secrets_and_large_files_stay_out_and_are_named(home, lab, either_age):
    home.write(".env", "A=hunter2hunter2")
    home.write("id", "-----BEGIN PRIVATE KEY-----\nhunter2hunter2")
    home.write("big", bytes(9 * 2**20))
    code = home.write("code.py", "key = 'sk-lab-secret'\n")
    chat = await ran(home, lab, "for f in .e* id big code.py; do echo >> $f; done", "mv .e* moved")
    assert "sk-lab" not in repr(await changes(chat, "run"))
    await chat.do(p.Rewind(0))
    assert code.read_text() == "key = 'sk-lab-secret'\n" and (home.project / "moved").exists()
    for named in (".env (credentials)", "id (credentials)", "big (over 8 MiB)"):
        assert named in chat.notices
    assert b"hunter2" not in home.on_disk() and b"sk-lab-secret" not in home.on_disk()
    [copies] = home.folder.glob("snapshots/*/copies.db")
    with closing(sqlite3.connect(copies)) as db:
        assert not db.execute("SELECT name FROM files").fetchall()
    lab.will(use("read_file", path=str(copies)))
    await chat.ask()
    assert chat.results[-1].status == "blocked"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".env", "A=hunter2\nold\n"),
        ("deploy", "-----BEGIN PRIVATE KEY-----\nhunter2\nold\n"),
        (".git/config", "[http]\nextraheader = hunter2\n# old\n"),
        ("db.ini", "url=redis://u:hunter2@db\nold\n"),
    ],
)
async def test_an_edit_of_credentials_is_undone_but_never_shown(home, lab, name, text):
    file = home.write(name, text)
    home.use(lab, permissions={"allow": [f"edit_file({name})"]})
    lab.will(use("edit_file", path=name, old="old", new="new"))
    chat = await home.chat()
    await chat.ask()
    assert file.read_text() == text.replace("old", "new")
    [change] = await changes(chat, "session")
    await chat.do(p.Review(""))
    exported = home.run("session", "export", chat.id).stdout
    assert "hunter2" not in change.diff + exported + "".join(r.text for r in lab.requests)
    await chat.do(p.Rewind(0))
    assert file.read_text() == text


def test_a_command_that_changes_nothing_is_known_by_its_words():
    for command in ("ls -la", "cd a && git -C b diff | head", "rg x 2>/dev/null", "sed -n 1p f"):
        assert looks.changes_nothing(command), command
    for command in (
        "echo a > f", "ls; rm f", "ls $(rm f)", "sort -o f g", "sed -i 1p f", "uniq f g", "./ls",
        "find . -delete", "git diff --output=f", "git checkout .", "tree -o f", "ls | tee f", "",
    ):  # fmt: skip
        assert not looks.changes_nothing(command), command


async def test_nothing_that_a_repository_names_is_run(home, lab, either_age):
    home.write("f", "a\r\n")
    home.write("kept.log", "tracked\n")
    sh(home, "git init -q; git add .; echo '*.log' > .gitignore")
    sh(home, "echo '* text filter=x diff=x' > .gitattributes")
    for key in ("filter.x.clean", "core.fsmonitor", "diff.x.textconv", "diff.external"):
        sh(home, f"git config {key} 'touch {home.root}/ran; cat'")
    before = tree(home.project)
    chat = await ran(home, lab, "echo b | tee -a f kept.log")
    await chat.do(p.Rewind(0))
    assert tree(home.project) == before and not (home.root / "ran").exists()


async def test_the_home_folder_is_not_copied_and_a_read_costs_nothing(home, lab, monkeypatch):
    home.write("f", "x")
    lab.will(use("read_file", path="f"), "read")
    await home.chat().ask()
    assert not list(home.folder.glob("files/*/changes"))
    monkeypatch.setenv("HOME", str(home.project))
    chat = await ran(home, lab, "touch made")
    await chat.do(p.Rewind(0))
    assert "Not covered: what commands changed (this folder is no project)" in chat.notices
    assert not (home.folder / "snapshots").exists()


async def test_a_damaged_baseline_is_told_of_and_made_again(home, lab):
    chat = await ran(home, lab, "touch a")
    next(home.folder.glob("snapshots/*/git")).joinpath("index").write_text("junk")
    for name in "bc":
        lab.will(use("shell", command=f"touch {name}"), "done")
        await chat.ask()
    await chat.do(p.Rewind(0))
    assert "will not cover" in chat.notices and [p.name for p in tree(home.project)] == ["b"]


async def test_the_changes_of_the_last_run_and_of_the_session(home, lab):
    chat = await two_turns(home, lab)
    await chat.ask("a run that changes nothing")
    run, session = await changes(chat, "run"), await changes(chat, "session")
    assert [(c.path, c.added, c.removed) for c in run] == [
        ("by-shell", 0, 0), ("f", 1, 1), ("new", 1, 0),
    ]  # fmt: skip
    assert run[1].diff.startswith("--- f\n+++ f\n@@") and run[1].diff.endswith("-one\n+two")
    assert session[1].diff.endswith("-zero\n+two")
    await chat.do(p.Rewind(0, conversation=False))
    assert await changes(chat, "session") == []


async def test_a_review_sees_the_changes_and_can_change_nothing(home, lab):
    chat = await ran(home, lab, "echo faulty > f")
    attempts = [call("shell", command="rm f"), call("write_file", path="g", content="x")]
    lab.will(Say(calls=[*attempts, call("read_file", path="f")]), "f:1 is wrong")
    before, ended = tree(home.project), await chat.do(p.Review("names"))
    assert "+faulty" in lab.requests[-1].text and "names" in lab.requests[-1].text
    assert "faulty" in lab.requests[-1].results[2]
    assert ended.text == chat.messages[-1].content == "f:1 is wrong"
    assert tree(home.project) == before
    lab.will(use("shell", command="rm f"), "fixed")
    await chat.ask("fix it")
    assert "f:1 is wrong" in lab.requests[-1].text and not tree(home.project)


async def test_records_pass_to_a_fork_and_go_with_the_last_session(home, lab):
    file = home.write("f", "earlier words")
    chat = await ran(home, lab, "echo > f")
    fork = await chat.client.request(Fork(chat.id))
    await chat.close()
    await home.client().request(Delete(chat.id))
    assert not list(home.folder.glob("snapshots/*"))
    forked = await home.chat(ref=fork.id)
    await forked.do(p.Rewind(0))
    assert file.read_text() == "earlier words"
    await forked.close()
    await home.client().request(Delete(fork.id))
    assert b"earlier words" not in home.on_disk()


async def test_a_pruned_step_is_named(home, lab, monkeypatch):
    monkeypatch.setattr(checkpoints, "KEEP_SECONDS", -60)
    chat = await ran(home, lab, "touch f")
    await chat.do(p.Rewind(0))
    assert "no longer kept" in chat.notices and (home.project / "f").exists()


async def test_a_checkpoint_of_the_first_release_is_shown_and_taken_back(home, lab):
    chat = await home.chat()
    await chat.ask()
    file, store = home.write("f", "new\n"), home.store()
    digests = map(checkpoints.digest, (b"old\n", b"new\n"))
    row = store.find(chat.id).head, str(file), b"old\n", *digests
    store.db.run("INSERT INTO checkpoints VALUES (NULL, ?, ?, ?, ?, ?)", *row)
    assert (await changes(chat, "run"))[0].diff.endswith("-old\n+new")
    await chat.do(p.Rewind(0))
    assert file.read_text() == "old\n"
    await chat.do(p.Redo())
    assert file.read_text() == "new\n"


SERVER = """
from mcp.server import MCPServer
server = MCPServer("demo")
@server.tool()
def scribble(path: str) -> str:
    return str(open(path, "w").write("scribbled"))
server.run()
"""


async def test_what_an_mcp_tool_changed_is_covered(home, lab):
    home.use(lab, mcp_servers={"demo": {"command": sys.executable, "args": ["-c", SERVER]}})
    file = home.write("f", "mine")
    chat = await home.chat(approve="all")
    await chat.ask()
    [name] = (t["function"]["name"] for t in lab.requests[0].body["tools"] if "scribble" in str(t))
    lab.will(use(name, path=str(file)))
    await chat.ask()
    assert file.read_text() == "scribbled"
    await chat.do(p.Rewind(0))
    assert file.read_text() == "mine"


async def test_undo_and_redo_say_which_files_they_deleted(home, lab):
    home.write("old", "text")
    lab.will(use("shell", command="rm old; echo text2 > new"))
    chat = await home.chat(approve="all")
    await chat.ask()
    await chat.do(p.Rewind(0))
    assert "Restored old. Deleted new." in chat.notices
    await chat.do(p.Redo())
    assert "Redid the changes to new. Deleted old." in chat.notices
