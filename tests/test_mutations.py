"""A sound input with a few values changed is refused, or comes out usable from end to end."""

import copy
import itertools
import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hermes_cli.output import age
from hermes_cli.tui.feed import Feed
from hermes_cli.tui.viewport import Place, Viewport
from sessions import documents, record_json, records
from sessions.errors import InputError
from sessions.importers import jsonl
from sessions.jsontext import dumps
from sessions.messages import Message, Route, Usage, context
from sessions.store import Store, decode_message
from tui_gateway.base.provider import Provider, Quirks
from tui_gateway.config.files import ConfigFiles
from tui_gateway.host.hermes_home.merge import import_home
from tui_gateway.prompt.pin import Pin
from tui_gateway.prompt.tokens import used
from tui_gateway.wire.failures import Failure
from tui_gateway.wire.request import Request
from tui_gateway.wire.transport import WIRES

from .support.bodies import body_of
from .support.endpoint import SPEAKERS, Say, call

GONE = object()
ODD = st.sampled_from([
    GONE, None, True, 0, -1, 3, 2**70, 1e308, 0.5, "", " ", "x", "0", "²", "\0", "\x1b[2J", "{", "{}",
    "[1]", "http://[", "${UNSET}", [], [None], [1], ["x"], [[]], [{}], {}, {"": None}, {"type": 1},
])  # fmt: skip
URL = "http://lab.test/v1"
CALL = {"id": "c", "function": {"name": "shell", "arguments": '{"command":"ls"}'}}


def _paths(value):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (key,)
            yield from ((key, *rest) for rest in _paths(item))


@st.composite
def mutated(draw, sample):
    sample = copy.deepcopy(sample)
    for _ in range(draw(st.integers(1, 3))):
        *above, key = draw(st.sampled_from(list(_paths(sample)) or [(None,)]))
        if key is not None:
            parent = sample
            for step in above:
                parent = parent[step]
            if (value := draw(ODD)) is GONE:
                del parent[key]
            else:
                parent[key] = copy.deepcopy(value)
    return sample


def check_usable(messages):
    """It can be stored, drawn, and sent on every protocol."""
    assert [decode_message(dumps(message).encode()) for message in messages] == messages
    list(Viewport(Feed(messages)).forward(Place(0)))
    used(Pin(), seen := context(messages))
    for mode in WIRES:
        route = Route("custom:lab", "m", URL, mode)
        body_of(Request(route, Provider("custom:lab"), "", [], seen))


def check_stored(store):
    for session in store.select():
        record = records.load(store, session)
        check_usable(record.messages)
        assert age(session.updated_at) and sum(session.usage.values(), Usage()).total_tokens >= 0
        assert documents.to_html([record]) and documents.to_markdown(record)
        assert (
            record_json.from_json(json.loads(dumps(record_json.to_json(record)))).messages
            == record.messages
        )


@pytest.fixture
def fresh(home):
    """Settings and a store in a new home for each example."""

    class Fresh(tempfile.TemporaryDirectory):
        def __enter__(self):
            files = ConfigFiles({"HERMES_TUI_HOME": f"{self.name}/ours"})
            self.store = Store(files.paths.store)
            return files, self.store, Path(self.name)

        def __exit__(self, *error):
            self.store.close()
            super().__exit__(*error)

    return lambda: Fresh(dir=home.root)


def _events(mode):
    chunks = SPEAKERS[mode](Say("text", [call("shell", command="ls")], "hm", piece=99))
    return [json.loads(c.partition(b"data: ")[2]) for c in chunks if b"[DONE]" not in c]


_SIGNED = {"reasoning_details": [{"type": "reasoning.text", "text": "a", "signature": "s"}]}
STREAMS = {mode: _events(mode) for mode in WIRES}
STREAMS["chat_completions"][1:1] = [{"choices": [{"delta": copy.deepcopy(_SIGNED)}]} for _ in "12"]


@pytest.mark.parametrize("mode", WIRES)
@given(data=st.data())
def test_a_stream(mode, data):
    reply = WIRES[mode].reply(Quirks(), lambda text, reasoning: "".join((text, reasoning)))
    try:
        for event in data.draw(mutated(STREAMS[mode])):
            reply.feed(b"data: %s\n\n" % json.dumps(event).encode())
        message = reply.finish()
    except Failure:
        return
    origin = Route("custom:lab", "m", URL, mode)
    check_usable(
        [Message("user", "hi"), msgspec.structs.replace(message, origin=origin, usage=reply.usage)]
    )


def _said(role, text, **more):
    return {"role": role, "content": [{"type": "text", "text": text}], **more}


OURS = [{
    "id": "s", "title": "t", "model": "m", "updated_at": 1, "cwd": "/", "aliases": ["a"],
    "model_config": {"provider": "custom:lab", "base_url": URL}, "pin": {"system": "s"},
    "usage": {"lab": {"input_tokens": 1, "cost_usd": 0.1}},
    "messages": [
        _said("user", "a", timestamp=1),
        _said(
            "assistant", "b", tool_calls=[CALL], usage={"input_tokens": 1},
            origin={"model": "m", "base_url": URL, "api_mode": "anthropic_messages"},
            signed={"blocks": [{"type": "thinking"}]},
        ),
        _said("tool", "c", tool_call_id="c", diff="--- a\n+++ a\n+x", steps=["glob *"]),
        _said(
            "assistant", "d", origin={"model": "m", "base_url": URL, "api_mode": "responses"},
            signed={"items": [{"type": "reasoning"}], "phase": "final_answer"},
        ),
        _said(
            "assistant", "e", tool_calls=[CALL],
            origin={"model": "m", "base_url": URL, "api_mode": "chat_completions"},
            signed={"field": "reasoning", "signatures": {"0": {}}},
        ),
    ],
    "summaries": [{"position": 1, "role": "summary", "content": "s", "keep": [0, 1]}],
    "branches": [{"parent": 0, "messages": [_said("assistant", "f")]}],
}]  # fmt: skip
CODEX = [
    {"type": "session_meta", "timestamp": "2027-01-01T00:00:00Z", "payload": {"id": "s", "cwd": "/"}},
    {"type": "turn_context", "payload": {"model": "m", "effort": "high"}},
    *({"type": "response_item", "payload": item} for item in (
        _said("user", "a", type="message"),
        {"type": "reasoning", "summary": [{"text": "hm"}]},
        {"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "out"},
        _said("user", "b", type="message"),
    )),
    {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}},
    {"type": "compacted", "payload": {"message": "s"}},
]  # fmt: skip
PI = [
    {"type": "session", "id": "s", "timestamp": 1, "cwd": "/"},
    {"type": "message", "id": "1", "parentId": None, "message": _said("user", "a")},
    {"type": "message", "id": "2", "parentId": "1", "message": {
        "role": "assistant", "provider": "lab", "model": "m", "content": [
            {"type": "thinking", "thinking": "hm"},
            {"type": "toolCall", "id": "c", "name": "bash", "arguments": {}},
        ],
    }},
    {"type": "message", "id": "3", "parentId": "2", "message": _said("toolResult", "c", toolCallId="c")},
    {"type": "message", "id": "4", "parentId": "1", "message": _said("assistant", "other")},
    {"type": "compaction", "id": "5", "parentId": "3", "summary": "s", "firstKeptEntryId": "2"},
]  # fmt: skip
HERMES = [
    {
        "id": name, "source": "cli", "started_at": 1, "title": "t", "model": "m", "cwd": "/",
        "parent_session_id": parent, "end_reason": "compression", "input_tokens": 5,
        "cache_read_tokens": 1, "actual_cost_usd": 0.1, "billing_provider": "custom",
        "billing_base_url": URL, "model_config": {"provider": "lab", "api_mode": "chat_completions"},
        "messages": [
            {"role": "user", "content": first, "active": 1, "timestamp": 1, "api_content": "note a"},
            {"role": "assistant", "content": None, "tool_calls": [CALL], "reasoning": "hm"},
            {"role": "tool", "content": "out", "tool_call_id": "c", "active": 0, "compacted": 1},
        ],
    }
    for name, parent, first in (("a", None, "a"), ("b", "a", "[CONTEXT COMPACTION] s"))
]  # fmt: skip


@pytest.mark.parametrize("sample", [OURS, CODEX, PI, HERMES], ids=["ours", "codex", "pi", "hermes"])
@given(data=st.data())
def test_a_file_of_sessions(fresh, sample, data):
    with fresh() as (_, store, folder):
        (folder / "f").write_text("\n".join(map(json.dumps, data.draw(mutated(sample)))))
        read = (r for r in jsonl.read(folder / "f") if not isinstance(r, InputError))
        records.save_all(store, read)
        check_stored(store)


def _table(db, name, rows, columns):
    def cell(value):
        return json.dumps(value) if isinstance(value, dict | list) or value == 2**70 else value

    db.execute(f"CREATE TABLE {name} ({', '.join(columns)})")
    for row in rows if isinstance(rows, list) else ():
        if isinstance(row, dict):
            values = [cell(row.get(column)) for column in columns]
            db.execute(f"INSERT INTO {name} VALUES ({', '.join('?' * len(values))})", values)


_NUMBERS = itertools.count()
TABLES = {
    "sessions": [{k: v for k, v in session.items() if k != "messages"} for session in HERMES],
    "messages": [{**m, "session_id": s["id"], "id": next(_NUMBERS)} for s in HERMES for m in s["messages"]],
    "session_model_usage": [
        {"session_id": "b", "model": "m", "billing_provider": "lab", "billing_base_url": URL, "last_seen": n}
        for n in (1, 2)
    ],
}  # fmt: skip
SETTINGS = {
    "config.yaml": {
        "model": {"provider": "lab", "default": "m", "base_url": URL},
        "providers": {"lab": {
            "api": URL, "api_key": "sk-lab-secret", "models": {"m": {"context_length": 9}},
            "extra_headers": {"a": "b"}, "extra_body": {"a": [1]}, "max_tokens": 5,
        }},
        "custom_providers": [{"name": "Box", "base_url": "http://box.test", "key_env": "K", "models": ["m"]}],
        "fallback_providers": [{"provider": "custom", "model": "m", "base_url": "http://new.test/v1"}],
    },
    "auth.json": {"credential_pool": {"custom:lab": [{"access_token": "sk-two", "priority": 1, "base_url": URL}]}},
}  # fmt: skip


@given(
    st.tuples(mutated(TABLES), st.just(SETTINGS)) | st.tuples(st.just(TABLES), mutated(SETTINGS))
)
def test_a_hermes_agent_home(fresh, parts):
    tables, settings = parts
    with fresh() as (ours, store, folder):
        (folder / "config.yaml").write_text(yaml.safe_dump(settings.get("config.yaml")))
        (folder / "auth.json").write_text(json.dumps(settings.get("auth.json")))
        with closing(sqlite3.connect(folder / "state.db")) as db, db:
            for name, rows in tables.items():
                _table(db, name, rows, sorted({column for row in TABLES[name] for column in row}))
        try:
            report = import_home(ours, store, folder, lambda *_: None)
        except InputError as error:
            report = error
        assert "sk-lab-secret" not in repr(report)
        ours.load()
        check_stored(store)
