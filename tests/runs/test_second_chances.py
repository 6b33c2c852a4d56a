import pytest

from ..support.endpoint import use

PROMPTED = {"tool_calls": "prompted"}
RENAME = '{"name": "rename", "arguments": {"path": "a", "new_name": "b"}}'


async def test_a_bare_call_of_a_made_up_tool_is_not_taken_for_the_answer(home, lab):
    home.write("a", "")
    lab.will(RENAME, use("shell", command="mv a b"), "done")
    assert (await home.chat(approve="all").ask()).text == "done"
    assert "no tool 'rename'" in lab.requests[1].last and (home.project / "b").exists()


async def test_json_that_is_given_again_is_the_answer(home, lab):
    lab.will(RENAME, RENAME)
    ended = await home.chat().ask("write a call as JSON")
    assert (ended.status, ended.text, len(lab.requests)) == ("ok", RENAME, 2)


@pytest.mark.parametrize(
    "slip",
    [
        use("edit_file", path="a.txt", old="absent", new="two"),
        use("edit_file", path=".", old="one", new="two"),
        use("shell", command="sed -i s/one/two/ a.txt", cwd="a.txt"),
        use("shell", program="sed"),
        use("teleport"),
    ],
)
async def test_a_model_that_gives_up_after_a_slip_is_asked_to_correct_it(home, lab, slip):
    home.write("a.txt", "one\n")
    home.use(lab, PROMPTED)
    lab.will(slip, "Sorry.", use("edit_file", path="a.txt", old="one", new="two"), "done")
    assert (await home.chat(approve="all").ask()).text == "done"
    assert "make the corrected call" in lab.requests[2].last
    assert (home.project / "a.txt").read_text() == "two\n"


async def test_a_model_with_native_tools_may_answer_after_a_slip(home, lab):
    lab.will(use("teleport"), "It cannot be done.")
    assert (await home.chat().ask()).text == "It cannot be done."


async def test_it_is_asked_once_for_each_prompt(home, lab):
    home.use(lab, PROMPTED)
    lab.will(*[use("teleport"), "Sorry.", use("fly"), "It cannot be done."] * 2)
    chat = home.chat()
    for requests in (4, 8):
        assert ((await chat.ask()).text, len(lab.requests)) == ("It cannot be done.", requests)


@pytest.mark.parametrize(
    ("news", "mode"),
    [
        (use("shell", command="false"), "all"),
        (use("read_file", path="absent.txt"), "all"),
        (use("write_file", path="a.txt", content="x"), "plan"),
    ],
)
async def test_a_failure_that_is_news_may_be_reported(home, lab, news, mode):
    home.use(lab, PROMPTED)
    lab.will(news, "It failed.")
    chat = home.chat(approve=mode)
    assert ((await chat.ask()).text, len(lab.requests)) == ("It failed.", 2)
    assert chat.results[0].status != "success"


@pytest.mark.parametrize("claim", ["I've updated a.txt.", "Here is the updated a.txt:\n\ntwo"])
async def test_a_change_that_is_only_claimed_is_asked_for(home, lab, claim):
    home.write("a.txt", "one\n")
    home.use(lab, PROMPTED)
    lab.will(claim, use("edit_file", path="a.txt", old="one", new="two"), claim, claim)
    chat = home.chat(approve="all")
    await chat.ask("make @a.txt say two")
    assert "No file has changed" in lab.requests[1].last and len(lab.requests) == 3
    await chat.ask("what did you do to @a.txt?")
    assert len(lab.requests) == 4


async def test_advice_about_a_file_is_an_answer(home, lab):
    home.write("a.txt", "one\n")
    home.use(lab, PROMPTED)
    lab.will("You could change a.txt to:\n\n```\ntwo\n```")
    await home.chat().ask("how would I make @a.txt say two?")
    assert len(lab.requests) == 1


async def test_a_model_with_native_tools_may_report_what_a_file_says(home, lab):
    home.write("NEWS.md", "Added: search\n")
    lab.will("NEWS.md says that search has been added.")
    await home.chat().ask("sum up @NEWS.md")
    assert len(lab.requests) == 1
