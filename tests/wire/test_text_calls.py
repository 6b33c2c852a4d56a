import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessions.jsontext import as_object
from sessions.messages import Message, Route
from tui_gateway import protocol as p
from tui_gateway.base.provider import Provider
from tui_gateway.tools.aliases import tool_named
from tui_gateway.wire.request import Request
from tui_gateway.wire.text_calls.formats import MARKERS
from tui_gateway.wire.text_calls.reader import TextCalls
from tui_gateway.wire.transport import new_reply

from ..support.endpoint import SPEAKERS, Say, call
from ..support.shared import SHARED, needs_shared

CASES = SHARED / "data/slips/text_calls.jsonl"
ARGUMENTS = {"path": "out.txt", "content": "hi"}
JSON = json.dumps(ARGUMENTS)
OBJECT = json.dumps({"name": "write_file", "arguments": ARGUMENTS})
PYTHON = "write_file(path='out.txt', content=\"hi\")"
TYPES = {"path": {"type": "string"}, "content": {"type": "string"}, "n": {"type": "integer"}}
TOOLS = [{"name": "write_file", "parameters": {"properties": TYPES}}]
WRITE = [{"name": "write_file", "arguments": ARGUMENTS}]


def each(template):
    return "".join(template.format(*item) for item in ARGUMENTS.items())


TAGGED = {
    "qwen": f"<tool_call>\n{OBJECT}\n</tool_call>",
    "python in tags": f"<tool_call>{PYTHON}</tool_call>",
    "qwen xml": "<tool_call>\n<function=write_file>\n"
    + each("<parameter={}>\n{}\n</parameter>\n")
    + "</function>\n</tool_call>",
    "invoke": '<function_calls>\n<invoke name="write_file">'
    + each('<parameter name="{}">{}</parameter>')
    + "</invoke>\n</function_calls>",
    "glm": "<tool_call>write_file\n"
    + each("<arg_key>{}</arg_key><arg_value>{}</arg_value>")
    + "</tool_call>",
    "mistral": f"[TOOL_CALLS]write_file[ARGS]{JSON}",
    "old mistral": f"[TOOL_CALLS] [{OBJECT}]",
    "deepseek": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>write_file\n"
    f"```json\n{JSON}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "dsml": '<｜DSML｜function_calls><｜DSML｜invoke name="write_file">'
    + each('<｜DSML｜parameter name="{}" string="true">{}</｜DSML｜parameter>')
    + "</｜DSML｜invoke></｜DSML｜function_calls>",
    "kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.write_file:0"
    f"<|tool_call_argument_begin|>{JSON}<|tool_call_end|><|tool_calls_section_end|>",
    "llama": f"<|python_tag|>{OBJECT}<|eom_id|>",
    "llama function": f"<function=write_file>{JSON}</function>",
    "gemma": "<|tool_call>call:write_file{" + each('{}:<|"|>{}<|"|>,') + "}<tool_call|>",
    "gemma 3": f"```tool_code\n{PYTHON}\n```",
    "gpt-oss": "<|start|>assistant<|channel|>commentary to=functions.write_file "
    f"<|constrain|>json<|message|>{JSON}<|call|>",
}
BARE = {"json": OBJECT, "dict": OBJECT.replace('"', "'"), "python": f"[{PYTHON}]"}
FORMS = TAGGED | BARE
QWEN = TAGGED["qwen"]
every_form = pytest.mark.parametrize("written", FORMS.values(), ids=FORMS)


def read(text="", reasoning="", size=3, tools=TOOLS, history=(), finish="stop"):
    """The calls whose arguments can be read, and the text and reasoning that were shown."""
    request = Request(Route(api_mode="chat_completions"), Provider("lab"), "", tools, history)
    shown = []
    reader = TextCalls(request, lambda *delta: shown.append(delta), tool_named)
    reply = new_reply(request, reader.delta)
    for field, whole in (("reasoning", reasoning), ("content", text)):
        for at in range(0, len(whole), size):
            choice = {"delta": {field: whole[at : at + size]}}
            reply.event(json.dumps({"choices": [choice]}).encode())
    reply.event(json.dumps({"choices": [{"finish_reason": finish}]}).encode())
    message, *rest = reader.read(reply.finish())
    calls = [{"name": c.name, "arguments": as_object(c.arguments)} for c in message.tool_calls]
    readable = [one for one in calls if one["arguments"] is not None]
    return readable, *map("".join, zip(*shown, rest, strict=True))


@needs_shared(CASES)
def test_the_cases_of_other_projects():
    cases = [case for case in map(json.loads, CASES.open()) if not case.get("native")]
    assert len(cases) > 100
    for case in cases:
        for size in (1, 7, 10_000):
            text, finish = case["content"], case.get("finish_reason", "stop")
            calls, shown, _ = read(text, size=size, tools=case["tools"], finish=finish)
            assert calls == case["expected"], case["name"]
            assert shown == text or not case.get("keep_text"), case["name"]


@pytest.mark.parametrize(
    "lead",
    ["", "Let me format the example.\n", "```\ncode\n```\nThe file says no, so I'll fix it:\n"],
)
def test_a_call_is_found_and_its_markup_is_never_shown(lead):
    for written, size in itertools.product(FORMS.values(), (1, 5, 10_000)):
        assert read(lead + written, size=size) == (WRITE, lead, "")


@every_form
def test_a_call_in_reasoning_counts_only_without_an_answer(written):
    thought = "I need to write it.\n"
    assert read(reasoning=thought + written) == (WRITE, "", thought)
    assert read(f"<think>{thought}{written}</think>") == (WRITE, "", thought)
    assert read("No.", thought + written) == ([], "No.", thought + written)
    assert read(reasoning=f"{thought}{written}\nBut that is wrong.")[0] == []
    assert read(f"{thought}{written}\nBut that is wrong.</think>\n\nNo.")[0] == []


@pytest.mark.parametrize(
    "prose",
    [
        "Here it is:\n````\nCALL\n````\n",
        "1. Step\n   ~~~xml\nCALL\n   ~~~",
        "The server turns CALL into a request.",
        "It is spelt CALL.",
        'It answered "CALL" twice',
        "A call looks like this:\n\nCALL",
        "For example:\nCALL\nThat writes a file.",
        "Here is an example.\nCALL",
        "Let me show you the syntax:\nCALL",
        "I'll explain. To write a file, you would send:\nCALL",
        "The README says:\nCALL",
        "I will not run this:\nCALL",
        "CALL is how a file is written.",
        "CALL\n\nThat was only an example.",
        "Let me write an example call:\nCALL",
        "Here is how a tool call looks.\n\nCALL",
        "This is the format that Qwen uses.\nCALL",
        "Examples:\nCALL\n\nAnd another:\nCALL",
        "> CALL",
        "Done.\n\n    CALL",
    ],
)
def test_an_example_never_runs_and_is_shown_whole(prose):
    for written, size in itertools.product(FORMS.values(), (1, 10_000)):
        text = prose.replace("CALL", written)
        assert read(text, size=size) == ([], text, "")


@every_form
@pytest.mark.parametrize("role", ["user", "tool"])
def test_a_quotation_never_runs(written, role):
    numbered = "\n".join(f"{n}\t{line}" for n, line in enumerate(written.split("\n"), 1))
    for source in (written, numbered, json.dumps(written, ensure_ascii=False)):
        assert read(written, history=[Message(role, f"Note\n{source}")]) == ([], written, "")
    other = Message(role, written.replace("out.txt", "other.txt"))
    assert read(written, history=[other, Message("assistant", written)])[0] == WRITE


def test_a_quotation_is_known_in_another_order_or_other_tags():
    source = json.dumps({"arguments": dict(reversed(ARGUMENTS.items())), "name": "write_file"})
    for written in (QWEN, OBJECT, TAGGED["glm"]):
        assert read(written, history=[Message("tool", f"<tool_call>{source}</tool_call>")])[0] == []


@every_form
def test_a_call_that_is_cut_off_is_never_completed(written):
    for end in range(written.rindex("hi") + 3):
        assert read(written[:end], size=50)[0] == []


@pytest.mark.parametrize(
    "text",
    [
        QWEN.replace("write_file", "launch"),
        '{"name": "write_file"}',
        '{"name": "write_file", "description": "Writes.", "parameters": {}}',
        '{"name": "write_file", "parameters": {"type": "object", "properties": {}}}',
        f"Your JSON:\n{OBJECT}",
        f"{OBJECT}\nAnything else?",
        f"Write `{TAGGED['qwen xml']}`",
        "[write_file(path=name)]",
        "[write_file(docs)](https://example.test)",
    ],
)
def test_what_only_resembles_a_call_is_text(text):
    assert read(text) == ([], text, "")


def test_values_between_tags_take_the_type_of_the_schema():
    text = (
        "<function=write_file><parameter=n>7</parameter><parameter=content>7</parameter></function>"
    )
    assert read(text)[0][0]["arguments"] == {"n": 7, "content": "7"}


@every_form
def test_a_call_inside_an_argument_is_not_a_second_call(written):
    arguments = {"path": "doc.md", "content": f"```\n{written}"}
    outer = json.dumps({"name": "write_file", "arguments": arguments}, ensure_ascii=False)
    assert [c["arguments"] for c in read(f"<tool_call>{outer}</tool_call>")[0]] == [arguments]
    xml = f"<function=write_file>\n<parameter=content>\n{written}\n</parameter>\n</function>"
    assert [c["arguments"] for c in read(xml)[0]] in ([], [{"content": written}])


def test_what_follows_an_invented_result_does_not_run():
    text = f"{QWEN}\n<tool_response>ok</tool_response>\n{QWEN.replace('hi', 'ho')}"
    assert read(text) == (WRITE, "", "")


def test_the_channels_of_gpt_oss_are_parted():
    text = (
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes."
    )
    assert read(text) == ([], "Yes.", "Hm.")


def test_ordinary_text_is_not_held_back():
    shown = []
    request = Request(Route(), Provider("lab"), "", TOOLS, [])
    reader = TextCalls(request, lambda text, _: shown.append(text), tool_named)
    text = f"If a < b, see [this](x) and <tool_call> tags. {'More. ' * 50}\n```\n{QWEN}\n```\nEnd"
    for letter in text:
        reader.delta(letter, "")
    assert "".join(shown) == text


@given(
    st.lists(st.sampled_from([*MARKERS, *FORMS.values(), *"{}[]()`'\"\n\\ a>", "```"]), max_size=8),
    st.integers(1, 9),
)
def test_the_size_of_the_pieces_changes_no_call(parts, size):
    text = "".join(parts)
    assert read(text, size=size)[0] == read(text, size=10_000)[0]


@pytest.mark.parametrize("api_mode", SPEAKERS)
async def test_it_passes_the_gate_and_is_stored_as_a_real_call(home, lab, api_mode):
    home.use(lab.will(f"On it.\n{QWEN}", "Done."), {"api_mode": api_mode})
    chat = home.chat()
    chat.verdicts = ["once"]
    await chat.ask()
    assert chat.heard(p.ApprovalNeeded) and (home.project / "out.txt").read_text() == "hi"
    assert "<" not in "".join(delta.text for delta in chat.heard(p.Delta))
    stored = (await home.reopen(chat)).messages[1]
    assert (stored.content, json.loads(stored.tool_calls[0].arguments)) == ("On it.", ARGUMENTS)
    assert "<tool_call>" not in lab.requests[1].text


async def test_a_call_given_both_ways_runs_once(home, lab):
    lab.will(Say(QWEN, [call("write_file", **ARGUMENTS)]))
    chat = home.chat(approve="all")
    await chat.ask()
    assert len(chat.results) == 1 and not chat.messages[1].content


@pytest.mark.parametrize("finish", ["stop", "length"])
@pytest.mark.parametrize("form", ["qwen", "qwen xml", "mistral", "gemma"])
async def test_the_model_is_told_of_a_call_that_is_not_whole(home, lab, form, finish):
    written = TAGGED[form]
    lab.will(Say(written[: written.rindex("hi") + 1], finish=finish))
    chat = home.chat(approve="all")
    await chat.ask()
    assert [result.status for result in chat.results] == ["error"]
    assert not (home.project / "out.txt").exists() and not chat.messages[1].content


async def test_a_call_of_no_tool_is_pointed_out(home, lab):
    lab.will(QWEN.replace("write_file", "launch"))
    chat = home.chat()
    await chat.ask()
    assert not chat.results and "'launch', which is not a tool" in chat.notices


@pytest.mark.parametrize("again", [QWEN + "\n", "I will now write the file for you. "])
async def test_a_loop_behind_a_call_is_noticed(home, lab, again):
    lab.will(Say(QWEN + "\n" + again * 2000, piece=50))
    chat = home.chat(approve="all")
    await chat.ask()
    assert "repeating" in chat.notices and not chat.results
    assert "<tool_call>" not in chat.messages[1].content


async def test_a_call_may_write_what_repeats(home, lab):
    content = "the same line of a long fixture\n" * 2000
    lab.will(Say(QWEN.replace('"hi"', json.dumps(content)), piece=50))
    await home.chat(approve="all").ask()
    assert (home.project / "out.txt").read_text() == content
