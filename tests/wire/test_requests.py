"""Any history, on any protocol, makes a request that keeps that protocol's rules."""

import itertools
import json
import pkgutil
import re
import subprocess
import sys
from collections.abc import Iterable

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sessions.messages import Message, Route, ToolCall
from tui_gateway import protocol as p
from tui_gateway.base.builtins import BUILTINS
from tui_gateway.protocol import Choice
from tui_gateway.wire.request import Request

from ..support.bodies import body_of
from ..support.endpoint import Fail, Raw, Say, call, sse

IDS = st.sampled_from(["", "0", "call_1", "functions.read:0", "x" * 80, "abcDEF123"])
TEXT = st.sampled_from(["", " \n", "words"])
CALLS = st.builds(
    ToolCall, IDS, st.sampled_from(["shell", "", "a.b"]), st.sampled_from(["{}", '{"a', "[1]", ""])
)
FOREIGN = {
    "blocks": [{"type": "thinking", "signature": "BLOB"}],
    "items": [{"id": "BLOB"}],
    "details": [{"data": "BLOB"}],
}
MESSAGES = st.one_of(
    st.builds(
        Message,
        st.sampled_from(["user", "system"]),
        TEXT,
        images=st.sampled_from([(), ("data:image/png;base64,AA==",)]),
    ),
    st.builds(
        Message,
        st.just("assistant"),
        TEXT,
        TEXT,
        st.lists(CALLS, max_size=3).map(tuple),
        origin=st.just(Route("x", "y")),
        signed=st.just(FOREIGN),
    ),
    st.builds(Message, st.just("tool"), TEXT, tool_call_id=IDS),
    st.builds(Message, st.just("summary"), st.just("so far")),
)
HISTORIES = st.lists(MESSAGES, max_size=9)


def body(name, messages):
    provider = BUILTINS[name]
    route = Route(name, "model", provider.base_url, provider.api_mode, "high")
    made = body_of(Request(route, provider, "", [], messages))
    assert "BLOB" not in json.dumps(made)
    return made


@given(HISTORIES, st.sampled_from(["mistral", "deepseek", "gemini", "groq", "llamacpp"]))
def test_chat_completions_rules(history, name):
    messages = body(name, history)["messages"]
    assert messages[0]["role"] == "user" and messages[-1]["role"] != "assistant"
    waiting, ids = [], []
    for before, message in itertools.pairwise([{"role": "system"}, *messages]):
        assert message["content"] or message["tool_calls"]
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
            continue
        assert not waiting and before["role"] != message["role"]
        assert name not in ("mistral", "llamacpp") or (before["role"], message["role"]) != (
            "tool",
            "user",
        )
        calls = message.get("tool_calls", [])
        waiting = [c["id"] for c in calls]
        ids += waiting
        assert all(isinstance(json.loads(c["function"]["arguments"]), dict) for c in calls)
        in_tool_turn = bool(calls) or (before["role"], message["role"]) == ("tool", "assistant")
        assert bool(message.get("reasoning_content")) == (name == "deepseek" and in_tool_turn)
        assert (
            name != "gemini"
            or not calls
            or calls[0]["extra_content"]["google"]["thought_signature"]
        )
    assert not waiting and len(set(ids)) == len(ids)
    assert all(
        re.fullmatch("[a-zA-Z0-9]{9}" if name == "mistral" else r"[\w-]{1,40}", i) for i in ids
    )


@given(HISTORIES)
def test_anthropic_rules(history):
    made = body("anthropic", history)
    waiting = []
    for turn, role in zip(made["messages"], itertools.cycle(["user", "assistant"])):
        blocks = turn["content"]
        assert turn["role"] == role and blocks
        assert sorted(block["tool_use_id"] for block in blocks[: len(waiting)]) == sorted(waiting)
        assert all(block["type"] != "tool_result" for block in blocks[len(waiting) :])
        assert all(block["text"].strip() for block in blocks if block["type"] == "text")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        assert all(re.fullmatch(r"[\w-]{1,64}", i) for i in waiting)
    assert role == "user"
    assert "cache_control" in blocks[-1] and json.dumps(made).count("cache_control") <= 4
    assert "thinking" not in made or blocks[0]["type"] != "tool_result"


@given(HISTORIES)
def test_responses_rules(history):
    made = body("openai", history)
    assert made["store"] is False and made["include"] == ["reasoning.encrypted_content"]
    waiting = []
    for item in made["input"]:
        assert "id" not in item
        if item["type"] == "function_call":
            waiting.append(item["call_id"])
        elif item["type"] == "function_call_output":
            waiting.remove(item["call_id"])
        else:
            assert item["content"] and not waiting
    assert not waiting


@given(HISTORIES, HISTORIES)
def test_a_longer_history_extends_the_request(history, more):
    history = [*history, Message("user", "go")]
    before = body("mistral", history)["messages"]
    assert body("mistral", history + more)["messages"][: len(before)] == before


@pytest.mark.parametrize("mode", ["responses", "anthropic_messages"])
async def test_signed_reasoning_goes_only_to_its_origin(home, lab, mode):
    home.use(lab, {"api_mode": mode})
    lab.will(Say("a", reasoning="hm"))
    chat = await home.chat()
    await chat.ask()
    chat = await home.reopen(chat)
    for model in ("m", "another", "m"):
        await chat.do(p.Choose(Choice(model=model)))
        await chat.ask()
    assert ["BLOB" in request.text for request in lab.requests] == [False, True, False, True]


async def test_refused_reasoning_is_stripped_and_tried_once_more(home, lab):
    home.use(lab, {"api_mode": "responses"})
    lab.will(Say("a", reasoning="hm"), Fail(400, {"error": {"code": "invalid_encrypted_content"}}))
    chat = await home.chat()
    await chat.ask()
    assert (await chat.ask()).status == "ok"
    assert ["BLOB" in request.text for request in lab.requests] == [False, True, False]


async def test_the_reasoning_of_a_call_is_echoed_after_a_resume_too(home, lab):
    lab.will(Say(reasoning="look first", calls=[call("glob", pattern="*")]))
    chat = await home.chat()
    await chat.ask()
    await (await home.reopen(chat)).ask()
    assert [r.messages[2]["reasoning_content"] for r in lab.requests[1:]] == ["look first"] * 2


async def test_a_server_that_demands_reasoning_on_another_model_s_calls_gets_some(home, lab):
    demand = Fail(
        400, "The `reasoning_content` in the thinking mode must be passed back to the API."
    )
    lab.will(Say(calls=[call("glob", pattern="*")]), demand)
    assert (await home.chat().ask()).status == "ok"
    assert lab.requests[2].messages[2]["reasoning_content"]


async def test_signatures_and_details_are_sent_back_whole(home, lab):
    signature = {"google": {"thought_signature": "SIG"}}
    function = {"name": "glob", "arguments": '{"pattern":"*"}'}
    deltas = [
        {"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": "a"}]},
        {
            "reasoning_details": [
                {"type": "reasoning.text", "index": 0, "text": "b", "signature": "S"}
            ]
        },
        {"tool_calls": [{"id": "c", "function": function}]},
        {"tool_calls": [{"extra_content": signature}]},
    ]
    lab.will(Raw([*(sse({"choices": [{"delta": d}]}) for d in deltas), b"data: [DONE]\n\n"]))
    await home.chat().ask()
    sent = lab.requests[1].messages[2]
    assert sent["reasoning_details"] == [
        {"type": "reasoning.text", "index": 0, "text": "ab", "signature": "S"}
    ]
    assert sent["tool_calls"][0]["extra_content"] == signature


@pytest.mark.parametrize(
    ("field", "refusal"),
    [
        ("reasoning_effort", "Unsupported value: 'reasoning_effort'"),
        ("tools", "smol does not support tools"),
        ("stream_options", "extra field stream_options"),
    ],
)
async def test_what_a_backend_cannot_take_is_dropped(home, lab, field, refusal):
    lab.otherwise = lambda request: Fail(400, refusal) if field in request.body else "fine"
    chat = await home.chat(reasoning="xhigh")
    assert [(await chat.ask()).text for _ in range(2)] == ["fine", "fine"]
    assert len(lab.requests) == 3
    assert chat.status.route.reasoning_effort == "xhigh"


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        ("claude-sonnet-4-5-20250929", "enabled"),
        ("claude-sonnet-4-20250514", "enabled"),
        ("claude-opus-4-6", "adaptive"),
        ("kimi", "enabled"),
    ],
)
async def test_anthropic_thinking_takes_the_form_that_the_model_knows(home, lab, model, kind):
    home.use(lab, {"api_mode": "anthropic_messages"})
    await home.chat(model=model, reasoning="low").ask()
    assert (lab.requests[0].path, lab.requests[0].body["thinking"]["type"]) == (
        "/v1/messages",
        kind,
    )


@pytest.mark.parametrize(
    ("mode", "unused", "then", "printed"),
    [
        (
            "chat_completions",
            "openai.types.responses",
            "import openai; from openai.types import Model; print(openai.OpenAI(api_key='k').responses)",
            "<openai.resources.responses",
        ),
        (
            "anthropic_messages",
            "anthropic.types.beta",
            "import anthropic; print(anthropic.Anthropic(api_key='k').messages)",
            "<anthropic.resources.messages",
        ),
    ],
)
def test_an_sdk_is_whole_after_we_have_used_only_its_client(home, lab, mode, unused, then, printed):
    home.use(lab, {"api_mode": mode})
    script = (
        "import sys; from hermes_cli.main import main; main(['-p', 'hi']);"
        f"assert {unused!r} not in sys.modules; {then}"
    )
    done = subprocess.run([sys.executable, "-c", script], input="", capture_output=True, text=True)
    assert done.stdout.startswith(f"ok\n{printed}"), done.stderr


def test_no_call_is_traced_whatever_the_environment_says(home, lab):
    home.use(lab, {"api_mode": "anthropic_messages"})
    script = (
        "from opentelemetry import trace; from hermes_cli.main import main\n"
        "class Spy(trace.TracerProvider):\n"
        "    def get_tracer(self, *_, **__): print('traced'); return trace.NoOpTracer()\n"
        "trace.set_tracer_provider(Spy()); main(['-p', 'hi'])"
    )
    done = subprocess.run([sys.executable, "-c", script], input="", capture_output=True, text=True)
    assert done.stdout == "ok\n", done.stderr


def _forced(value):
    """Pydantic checks an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {name: _forced(item) for name, item in value.items()}
    return (
        value
        if isinstance(value, str) or not isinstance(value, Iterable)
        else [*map(_forced, value)]
    )


@pytest.mark.parametrize(
    ("mode", "params"),
    [
        (
            "chat_completions",
            "openai.types.chat.completion_create_params.CompletionCreateParamsStreaming",
        ),
        (
            "responses",
            "openai.types.responses.response_create_params.ResponseCreateParamsStreaming",
        ),
        (
            "anthropic_messages",
            "anthropic.types.message_create_params.MessageCreateParamsStreaming",
        ),
    ],
)
async def test_a_request_is_what_the_vendor_s_own_types_describe(home, lab, mode, params):
    """Servers such as vLLM check requests against these very types."""
    home.use(lab, {"api_mode": mode, "max_tokens": 9000, "service_tier": "auto"})
    lab.will(Say("looking", [call("glob", pattern="*")], reasoning="hm"), "found")
    chat = await home.chat(reasoning="high")
    await chat.do(p.Prompt("see", images=("data:image/png;base64,AA==",)))
    await chat.ask()
    sent = lab.requests[-1].body
    assert sent["service_tier"] == "auto" and "looking" in lab.requests[-1].text
    for message in sent["messages"] if mode == "chat_completions" else ():
        message.pop("reasoning_content", None)  # It goes back to the server that made it up.
    checker = pydantic.TypeAdapter(pkgutil.resolve_name(params))
    assert _forced(checker.validate_python(sent)) == sent


async def test_a_refused_summary_does_not_cost_the_reasoning_effort(home, lab):
    home.use(lab, {"api_mode": "responses"})
    lab.will(Fail(400, "Your organization must be verified to generate reasoning summaries."))
    assert (await home.chat(reasoning="high").ask()).status == "ok"
    assert lab.requests[1].body["reasoning"] == {"effort": "high"}


@pytest.mark.parametrize(
    ("model", "asked"), [("anthropic/claude-x", True), ("openai/gpt-x", False)]
)
async def test_openrouter_is_asked_to_cache_for_claude(home, lab, model, asked):
    home.use(lab, {"like": "openrouter"})
    await home.chat(model=model).ask()
    assert ("cache_control" in lab.requests[0].body) == asked


_FILTERED = {
    "chat_completions": [
        {"choices": [{"delta": {"content": "half"}, "finish_reason": "content_filter"}]}
    ],
    "responses": [
        {"type": "response.output_text.delta", "delta": "half"},
        {
            "type": "response.incomplete",
            "response": {"incomplete_details": {"reason": "content_filter"}},
        },
    ],
    "anthropic_messages": [
        {
            "type": "content_block_start",
            "index": 0,
            "content_block": {"type": "text", "text": "half"},
        },
        {"type": "message_delta", "delta": {"stop_reason": "refusal"}},
    ],
}


@pytest.mark.parametrize("mode", _FILTERED)
async def test_a_reply_that_a_filter_stopped_is_an_error_and_not_an_answer(home, lab, mode):
    home.use(lab, {"api_mode": mode})
    lab.will(Raw(map(sse, _FILTERED[mode])))
    chat = await home.chat()
    ended = await chat.ask()
    assert ended.status == "error" and re.search("early .(content_filter|refusal)", ended.error)
    assert (chat.messages[-1].content, chat.messages[-1].status) == ("half", "interrupted")
    assert len(lab.requests) == 1
