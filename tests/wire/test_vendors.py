"""Against servers that each enforce one vendor's rule."""

import base64
import io
import json

import pytest
from PIL import Image

from sessions.messages import Message, Route
from tui_gateway import protocol as p
from tui_gateway.base.builtins import BUILTINS
from tui_gateway.base.provider import Quirks
from tui_gateway.executors.refusals import RefusalsByModel
from tui_gateway.protocol.reports import Measure
from tui_gateway.wire.failures import classify
from tui_gateway.wire.request import Request

from ..support.bodies import body_of
from ..support.endpoint import Fail, Raw, Say, call, sse, use
from .test_images import images, png, url_of

CHAT_ONLY = (
    "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
)


async def test_a_model_that_takes_tools_only_over_responses_gets_them(home, lab):
    lab.otherwise = lambda r: "ok" if r.path == "/v1/responses" else Fail(400, CHAT_ONLY)
    chat = await home.chat(reasoning="high")
    assert [(await chat.ask()).status for _ in range(2)] == ["ok", "ok"]
    assert len(lab.requests) == 3 and "api_mode responses" in chat.notices
    assert lab.requests[-1].body["tools"] and lab.requests[-1].body["reasoning"]["effort"] == "high"


async def test_azure_starts_on_responses(home, lab):
    home.env |= {"AZURE_OPENAI_ENDPOINT": lab.url[:-3], "AZURE_OPENAI_API_KEY": "az-12345"}
    lab.will(Fail(400, "This model is not supported by Responses API."))
    assert (await home.chat(provider="azure", model="m").ask()).status == "ok"
    assert [r.path for r in lab.requests] == ["/openai/v1/responses", "/openai/v1/chat/completions"]


@pytest.mark.parametrize("like", ["openai", "mistral", "xai", "groq"])
async def test_a_conversation_keeps_its_cache_key(home, lab, like):
    home.use(lab, {"like": like})
    await (chat := home.chat()).ask()
    await (await home.reopen(chat)).ask()
    await home.chat().ask()
    one, same, another = (
        r.headers["x-grok-conv-id"] if like == "xai" else r.body.get("prompt_cache_key")
        for r in lab.requests
    )
    assert one == same and (one is None if like == "groq" else one != another)


async def test_a_policy_stop_is_final(home, lab):
    error = {"code": "misalignment_policy_violation", "message": "Its reasoning was flagged."}
    lab.otherwise = Raw([sse({"error": error})])
    assert "flagged" in (await home.chat(reasoning="high").ask()).error
    assert len(lab.requests) == 1


async def test_deepseek_gets_the_reasoning_of_every_reply(home, lab):
    home.use(lab, {"like": "deepseek"})
    lab.will(Say("one", reasoning="first"), Say("two"))
    chat = await home.chat()
    for _ in range(3):
        await chat.ask()
    replies = [m for m in lab.requests[-1].messages if m["role"] == "assistant"]
    assert [m["reasoning_content"] for m in replies] == ["first", "(none)"]


async def test_kimi_gets_its_own_ids_back(home, lab):
    step = Say(calls=[{**call("glob", pattern="x"), "id": "functions.glob:0"}])
    lab.will(step, step)
    await home.chat().ask()
    ids = [m["tool_call_id"] for m in lab.requests[-1].messages if m["role"] == "tool"]
    assert ids == ["functions.glob:0", "functions.glob:1"]


async def test_thinking_that_is_only_in_the_total_counts(home, lab):
    lab.will(Say("hi", usage={"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109}))
    await (chat := home.chat()).ask()
    usage = chat.messages[-1].usage
    assert (usage.total_tokens, usage.reasoning_tokens) == (109, 62)


async def test_lm_studio_tells_the_window_that_is_loaded(home, lab):
    home.use(lab, {"like": "lmstudio"})
    loaded = [{"id": "m", "config": {"context_length": 9000}}]
    listed = {"key": "m", "max_context_length": 131072, "loaded_instances": loaded}
    lab.pages["/api/v1/models"] = {"models": [listed]}
    chat = await home.chat()
    assert (await chat.client.request(Measure(chat.id, True))).context_size == 9000


@pytest.mark.parametrize(("afford", "key"), [(5000, "sk-lab-secret"), (40, "sk-spare-1")])
async def test_a_key_with_some_credit_is_used(home, lab, afford, key):
    def openrouter(request):
        if request.key == "sk-spare-1" or request.body.get("max_tokens", 65536) <= afford:
            return "ok"
        return Fail(402, f"You requested up to 65536 tokens, but can only afford {afford}.")

    home.use(lab, {"backup_keys": ["sk-spare-1"]})
    lab.otherwise = openrouter
    assert (await home.chat().ask()).status == "ok"
    assert lab.requests[-1].key == key


async def test_a_refused_limit_is_lowered_to_the_one_named(home, lab):
    home.use(lab, {"api_mode": "anthropic_messages"})
    lab.will(Fail(400, "max_tokens: 32000 > 8192, which is the maximum allowed"))
    chat = await home.chat()
    await chat.ask()
    await chat.ask()
    assert [r.body["max_tokens"] for r in lab.requests] == [32000, 8192, 8192]


@pytest.mark.parametrize(
    ("status", "said", "kind", "size"),
    [
        (403, "Key limit exceeded (total limit)", "balance", 0),
        (403, "Your team has either used all available credits or reached", "balance", 0),
        (429, "Rate limit reached on tokens per day (TPD): Limit 100000", "balance", 0),
        (429, "Rate limit reached on tokens per minute (TPM): Limit 6000, Used 1", "transient", 0),
        (413, "Request too large for model (TPM): Limit 6000, Requested 9000", "overflow", 6000),
        (429, "Request too large for gpt (TPM): Limit 30000, Requested 40000", "overflow", 30000),
        (400, "This model's maximum prompt length is 131072 but", "overflow", 131072),
        (400, "is longer than the model's context length (8192 tokens)", "overflow", 8192),
        (400, "is loaded with context length of only 4096 tokens", "overflow", 4096),
        (400, "Reached context length of 4096 tokens with model", "overflow", 4096),
    ],
)
def test_what_an_error_means(status, said, kind, size):
    failure = classify(status, json.dumps({"error": {"message": said}}), {}, Quirks())
    assert (failure.kind, failure.context_size) == (kind, size)


async def test_an_overload_gets_more_tries(home, lab):
    lab.will(*[Fail(529, "Overloaded")] * 7)
    assert (await home.chat().ask()).status == "ok"


EITHER = {
    "oneOf": [
        {"properties": {"id": {"type": "string"}, "page": {}}, "required": ["id", "page"]},
        {"$ref": "#/$defs/row"},
    ],
    "$defs": {"row": {"properties": {"id": {"type": "integer"}}, "required": ["id"]}},
}
FORMATTED = {"type": "object", "properties": {"format": {"type": "string", "format": "uri"}}}


def offering(schema, mode="chat_completions"):
    tools = [{"name": n, "description": "", "parameters": s} for n, s in [("a", {}), ("b", schema)]]
    route = Route("x", "m", api_mode=mode)
    return Request(route, BUILTINS["groq"], "", tools, [Message("user", "hi")])


def test_anthropic_gets_one_object_for_alternatives():
    body = body_of(offering(EITHER, "anthropic_messages"))
    schema = body["tools"][1]["input_schema"]
    assert "oneOf" not in schema and "oneOf" in schema["description"]
    assert (schema["type"], schema["required"]) == ("object", ["id"])
    assert schema["properties"]["id"] == {"anyOf": [{"type": "string"}, {"type": "integer"}]}


@pytest.mark.parametrize(
    ("schema", "bad", "said", "kept"),
    [
        (EITHER, '"oneOf": ', "Invalid schema for function 'b': no 'oneOf' at the top", '"page"'),
        (FORMATTED, '"uri"', "Invalid schema for function 'b': 'format' is not valid", '"format"'),
        (FORMATTED, '"uri"', 'Unknown name "format" at tools[0].function_declarations[1].parameters', '"b"'),
        (FORMATTED, '"b"', "tools.1.custom.input_schema: JSON schema is invalid", '"a"'),
    ],
)  # fmt: skip
async def test_a_refused_schema_costs_the_least(schema, bad, said, kept):
    sent, notices = [], []

    async def server(request):
        sent.append(json.dumps(request.offered))
        if bad in sent[-1]:
            raise classify(400, json.dumps({"error": {"message": said}}), {}, Quirks())
        return Message("assistant", "ok")

    refusals = RefusalsByModel().of(Route())
    for _ in range(2):
        await refusals.send(offering(schema), (), server, notices.append)
    assert len(sent) == 3 and kept in sent[-1] and '"a"' in sent[-1]
    assert len(notices) == 1 and " b" in notices[0]


async def test_a_refused_tool_is_named_and_the_rest_work(home, lab):
    lab.will(Fail(400, "Invalid schema for function 'grep'."), use("glob", pattern="*"))
    assert (await (chat := home.chat()).ask()).status == "ok"
    assert len(lab.requests[0].body["tools"]) - len(lab.requests[-1].body["tools"]) == 1
    assert "the tool grep" in chat.notices


def wide(width):
    data = io.BytesIO()
    Image.new("RGB", (width, 40)).save(data, "PNG")
    return url_of(data.getvalue())


@pytest.mark.parametrize(("like", "requests"), [("anthropic", 1), ("groq", 2)])
async def test_an_image_is_scaled_to_what_the_route_takes(home, lab, like, requests):
    def server(request):
        files = (base64.b64decode(url.split(",")[1]) for url in images(request))
        if max(Image.open(io.BytesIO(file)).width for file in files) > 2000:
            return Fail(400, "image dimensions exceed max allowed size: 2000 pixels")
        return "ok"

    home.use(lab, {"like": like})
    lab.otherwise = server
    assert (await home.chat().do(p.Prompt("see", images=(wide(9000), png(300))))).status == "ok"
    assert len(lab.requests) == requests and images(lab.requests[-1])[1] == png(300)


async def test_one_bad_image_costs_no_other(home, lab):
    first, bad, last = png(8), png(9), png(10)
    lab.otherwise = lambda r: Fail(400, "Could not process image") if bad in images(r) else "ok"
    chat = await home.chat()
    await chat.do(p.Prompt("see", images=(first,)))
    await chat.do(p.Prompt("and", images=(bad, last)))
    assert images(lab.requests[-1]) == [first, last] and "image 2 of 3" in chat.notices
