"""A history is encoded once, bit by bit, to the same bytes as all at once."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from sessions.messages import Message, Route
from tui_gateway.base.builtins import BUILTINS
from tui_gateway.protocol import Typing
from tui_gateway.wire.bodies import Bodies
from tui_gateway.wire.history import Mender
from tui_gateway.wire.pieces import SLICE
from tui_gateway.wire.request import Request

from ..support.bodies import body_of, sent
from ..support.endpoint import use
from ..support.home import exchange, soon
from .test_requests import MESSAGES

TOOLS = [{"name": "shell", "description": "", "parameters": {"type": "object"}}]
NAMES = ["mistral", "deepseek", "llamacpp", "openai", "anthropic"]


def request_for(name, messages):
    provider = BUILTINS[name]
    route = Route(name, "claude-sonnet-4-5", provider.base_url, provider.api_mode, "high")
    return Request(route, provider, "system", TOOLS, messages)


@given(
    st.lists(MESSAGES, max_size=14),
    st.sampled_from(NAMES),
    st.lists(st.tuples(st.integers(0, 14), st.integers(0, 5)), max_size=8),
    st.booleans(),
)
def test_earlier_requests_make_no_difference(history, name, requests, prompted):
    async def compare():
        bodies = Bodies()
        for length, change in [*sorted(requests), *requests]:
            dropped = frozenset({"tools"} if prompted == bool(change) else ())
            request = replace(request_for(name, history[:length]), dropped=dropped)
            assert await sent(request, bodies) == await sent(request, Bodies())

    asyncio.run(compare())


async def test_a_later_refusal_of_reasoning_reaches_what_was_encoded_before():
    route, bodies = request_for("anthropic", []).route, Bodies()

    def turn(time, **more):
        signed = {"blocks": [{"type": "thinking", "signature": f"SIGNED{time}"}], **more}
        reply = Message("assistant", "so", origin=route, signed=signed, timestamp=time)
        return [reply, Message("user", "on")]

    history = [Message("user", "hi"), *turn(1), *turn(2)]
    assert b"SIGNED1" in await sent(request_for("anthropic", history), bodies)
    data = await sent(request_for("anthropic", history + turn(3, stale_until=2)), bodies)
    assert b"SIGNED1" not in data and b"SIGNED3" in data


@pytest.mark.parametrize("name", NAMES)
def test_an_image_from_a_file_stays_one_string_whatever_it_holds(name):
    data = 'A"\\\0é😀' * SLICE
    image = Message("user", "\0", images=(f"data:image/png;base64,{data}",))
    assert json.dumps(data)[1:] in json.dumps(body_of(request_for(name, [image])))


async def test_typing_encodes_a_long_history_and_sends_nothing(home, lab, monkeypatch):
    home.use(lab, {"warm": False})
    texts = [f"message {n}" for n in range(1200)]
    route = {"model": "m", "model_config": {"provider": "custom:lab"}}
    home.load({"id": "long", **route, "messages": exchange(*texts)})
    taken, take = [], Mender.take
    monkeypatch.setattr(Mender, "take", lambda self, new: taken.append(len(new)) or take(self, new))
    chat = await home.chat("long")
    await chat.send(Typing())
    await soon(lambda: taken)
    assert not lab.requests
    lab.will(use("glob", pattern="*"), "done")
    await chat.ask()
    await chat.ask()
    assert taken == [1200, 1, 2, 2]
    assert [message["content"] for message in lab.requests[-1].messages[1:1201]] == texts


async def test_a_key_that_is_configured_later_leaves_what_was_encoded(home, lab):
    chat = await home.chat()
    await chat.ask("it is sk-later-0123456789")
    await chat.ask()
    home.use(lab, {"backup_keys": ["sk-later-0123456789"]})
    await chat.ask()
    assert ["sk-later" in request.text for request in lab.requests] == [True, True, False]
