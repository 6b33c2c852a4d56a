"""A call is shown while it is written, and an answer's schema goes where it does no harm."""

import json

import pytest
from msgspec.structs import replace

from sessions.messages import Message, Route
from tui_gateway import protocol as p
from tui_gateway.base.builtins import BUILTINS
from tui_gateway.wire.extras import refused
from tui_gateway.wire.failures import classify
from tui_gateway.wire.request import Request
from tui_gateway.wire.transport import WIRES

from ..support.bodies import body_of
from ..support.endpoint import Raw, sse
from ..support.home import until


async def test_a_call_is_shown_without_keys_while_it_arrives(home, lab):
    def piece(**function):
        return sse({"choices": [{"delta": {"tool_calls": [{"index": 0, "function": function}]}}]})

    def chunks():
        yield piece(name="write_file", arguments='{"path": "é-sk-lab-sec')
        until(lambda: chat.heard(p.CallStreaming))
        yield piece(arguments='ret.txt", "content": "')
        yield b"".join([piece(arguments="word ")] * 2000)
        until(lambda: chat.heard(p.CallStreaming)[-1].chars > 10_000)
        yield piece(arguments='"}') + b"data: [DONE]\n\n"

    lab.will(Raw(chunks()))
    chat = await home.chat(attended=False)
    await chat.ask()
    first, *_, last = heard = chat.heard(p.CallStreaming)
    assert (first.tool, first.subject) == ("write_file", "")
    assert last.subject == "é-[redacted key].txt" and len(heard) < 100


@pytest.mark.parametrize("mode", WIRES)
@pytest.mark.parametrize(("name", "sent"), [("openai", True), ("llamacpp", False)])
def test_the_schema_of_the_answer_is_sent_until_it_is_refused(mode, name, sent):
    provider, schema = BUILTINS[name], '{"title": "Verdict"}'
    route, asked = Route(name, "m", api_mode=mode), [Message("user", "hi")]
    request = Request(route, provider, "", [], asked, output_schema=schema)
    assert ("Verdict" in json.dumps(body_of(request))) == sent
    failure = classify(400, "Invalid schema for response_format 'answer'", {}, provider.quirks)
    assert bool(refused(failure, request)) == sent
    for dropped in ("output_schema", "tools"):
        without = replace(request, dropped=frozenset({dropped}))
        assert "Verdict" not in json.dumps(body_of(without))
