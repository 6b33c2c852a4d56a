"""Filling a server's prompt cache while the user types."""

import asyncio
import json

import pytest

from tui_gateway import protocol as p

from ..support.endpoint import SPEAKERS, Drip, Fail, Say, use
from ..support.home import exchange, soon
from ..ui.driver import window

LLAMA = {"like": "llamacpp"}
STREAM = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"


def stored(home, *texts, model="m"):
    messages = exchange(*texts or ("First question", "First answer"))
    route = {"provider": "custom:lab"}
    home.load({"id": "s", "model": model, "model_config": route, "messages": messages})


async def resumed(home, lab, entry=LLAMA, **tables):
    home.use(lab, entry, **tables)
    stored(home)
    return await home.chat("s")


def warming():
    return [task for task in asyncio.all_tasks() if task.get_name() == "warm-up"]


async def over():
    await soon(lambda: not warming())


async def types(chat):
    await chat.send(p.Typing())
    await over()


async def types_and_server_reads(chat, lab):
    lab.will(Drip(STREAM, b": reading\n\n"))
    await chat.send(p.Typing())
    await soon(lambda: lab.requests)


def split(request):
    """All that the model reads before the prompt, and the output limit."""
    body = request.body
    turns = body.get("messages") or body["input"]
    turns.pop()
    limit = body.pop("max_tokens", None) or body.pop("max_output_tokens", None)
    return json.dumps(body), limit


@pytest.mark.parametrize("tool_calls", ["native", "prompted"])
@pytest.mark.parametrize("api_mode", SPEAKERS)
async def test_the_real_request_starts_with_what_was_read(home, lab, api_mode, tool_calls):
    entry = {"api_mode": api_mode, "tool_calls": tool_calls}
    home.use(lab, entry)
    home.write("a.txt", "apple")
    lab.will(use("read_file", path="a.txt"), Say("Read.", reasoning="Hm."))
    chat = await home.chat()
    await chat.ask("My other key is sk-pasted-earlier-1234")
    other = {"other": {"base_url": lab.url, "api_key": "sk-pasted-earlier-1234"}}
    home.use(lab, {**entry, "warm": True}, providers=other)
    home.write("AGENTS.md", "Always rhyme.")
    chat = await home.reopen(chat)
    await types(chat)
    assert (chat.notices, len(chat.messages), chat.heard(p.RunStarted)) == ("", 4, [])
    assert [usage.input_tokens for usage in chat.status.usage.values()] == [30]
    await chat.ask("Next")
    warm, real = lab.requests[2:]
    assert split(warm) == (split(real)[0], 1)
    assert "Always rhyme." in warm.text and "sk-pasted" not in warm.text
    assert "pinned again" in chat.notices


@pytest.mark.parametrize(
    ("entry", "pages", "warmed"),
    [
        ({}, {}, False),
        ({"like": "openai"}, {}, False),
        ({"like": "llama.cpp"}, {}, True),
        ({"like": "ollama"}, {"/api/show": {}}, True),
        ({"like": "lmstudio"}, {}, True),
        ({}, {"/props": {"total_slots": 1}}, True),
        ({}, {"/api/version": {"version": "0.24.0"}}, True),
        ({**LLAMA, "warm": False}, {}, False),
        ({"warm": True}, {}, True),
        ({"warm": True, "api_mode": "copilot"}, {}, False),
    ],
)
async def test_which_servers_are_warmed(home, lab, entry, pages, warmed):
    lab.pages |= pages
    chat = await resumed(home, lab, entry)
    await types(chat)
    assert len(lab.requests) == warmed
    assert bool(chat.status.usage) == (warmed and "warm" in entry)


async def test_a_model_in_ollama_s_cloud_is_not_warmed(home, lab):
    home.use(lab, {"like": "ollama"})
    stored(home, model="gpt-oss:120b-cloud")
    await types(await home.chat("s"))
    assert not lab.requests


@pytest.mark.parametrize("unless", [{}, {"priced": True}, {"like": "local"}])
async def test_a_server_that_we_start_is_warmed_unless_it_costs_or_forgets(home, lab, unless):
    await types(await resumed(home, lab, {"command": ["true"], **unless}))
    assert len(lab.requests) == (not unless)


@pytest.mark.parametrize(
    ("entry", "field", "limit"),
    [
        ({"max_tokens": 900, "extra_body": {"max_tokens": 500}}, "max_tokens", 1),
        ({"like": "openai", "api_mode": "responses"}, "max_output_tokens", 16),
    ],
)
async def test_it_asks_for_the_shortest_reply(home, lab, entry, field, limit):
    await types(await resumed(home, lab, {**entry, "warm": True}))
    assert lab.requests[0].body[field] == limit


async def test_a_thinking_budget_is_kept_and_the_reply_is_left_at_its_first_token(home, lab):
    home.use(lab, {"warm": True, "api_mode": "anthropic_messages"})
    stored(home, model="claude-haiku-4-5")
    lab.will(Say(reasoning="Hm.", end="stall"))
    chat = await home.chat("s", reasoning="high")
    await types(chat)
    await chat.ask()
    warm, real = lab.requests
    assert split(warm) == split(real) and warm.body["thinking"]["budget_tokens"]


async def test_it_leaves_out_what_was_refused(home, lab):
    chat = await resumed(home, lab)
    lab.will(Fail(400, "m does not support tools"))
    await chat.ask()
    await chat.ask()
    await chat.do(p.Rewind(4))
    await types(chat)
    assert len(lab.requests) == 4 and split(lab.requests[3])[0] == split(lab.requests[2])[0]
    assert "tools" not in lab.requests[3].body


async def test_it_waits_to_hear_whether_the_template_takes_tools(home, lab):
    lab.pages["/props"] = {"chat_template_caps": {"supports_tools": False}}
    lab.listing_delay = 1.1
    await types(await resumed(home, lab, {**LLAMA, "context_length": 90_000}))
    assert "tools" not in lab.requests[0].body and "<tools>" in lab.requests[0].text


@pytest.mark.parametrize(
    "failure",
    [
        Fail(500),
        Fail(402, "Insufficient balance"),
        Fail(400, "m does not support tools"),
        Fail(400, "This model's maximum context length is 100 tokens."),
    ],
)
async def test_a_failure_leaves_no_trace(home, lab, failure):
    entry = {**LLAMA, "backup_keys": ["sk-backup-key"], "fallback": [{"provider": "spare"}]}
    spare = {"spare": {"base_url": lab.url, "model": "spare"}}
    chat = await resumed(home, lab, entry, providers=spare)
    lab.will(failure)
    await types(chat)
    await types(chat)
    assert (await chat.ask()).status == "ok" and not chat.notices
    warm, real = lab.requests
    assert split(warm)[0] == split(real)[0] and real.key == "sk-lab-secret"
    assert not (home.folder / "logs/crash.log").exists()


@pytest.mark.parametrize(
    "tables",
    [
        {"permissions": {"deny": ["model_request(*First answer*)"]}},
        {"hooks": [{"phase": "request", "command": "! grep -q 'First answer'"}]},
    ],
)
async def test_it_passes_the_policy(home, lab, tables):
    chat = await resumed(home, lab, **tables)
    await types(chat)
    assert not (lab.requests or chat.notices)
    assert "denied by policy" in (await chat.ask()).error


async def test_a_server_that_is_loading_its_model_is_waited_for(home, lab):
    said = b'{"error": {"message": "Loading model"}}'
    head = b"HTTP/1.1 503 No\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % len(said)
    lab.pages["/props"] = Drip(head + said, b" ")
    chat = await resumed(home, lab, {})
    await chat.send(p.Typing())
    await soon(lambda: len(lab.gets) > 1)
    assert not lab.requests
    lab.pages["/props"] = {"total_slots": 1}
    await over()
    assert len(lab.requests) == 1


async def test_a_history_that_will_be_compacted_is_not_read(home, lab):
    home.use(lab, {**LLAMA, "context_length": 4000})
    stored(home, "word " * 3000, "Noted.")
    await types(await home.chat("s"))
    assert not lab.requests


async def test_not_in_an_empty_session_or_a_run(home, lab):
    chat = await resumed(home, lab)
    await types(await home.chat())
    lab.will(Say("Slowly", end="stall"))
    await chat.send(p.Prompt("Go"))
    await types(chat)
    await soon(lambda: chat.heard(p.Delta))
    assert len(lab.requests) == 1


async def test_not_in_a_read_only_session(home, lab):
    home.use(lab, LLAMA)
    stored(home)
    store = home.store()
    lock = store.lock(store.recent()[0])
    chat = await home.chat("s", in_window=True)
    await types(chat)
    lock.release()
    assert not (chat.status.writable or lab.requests)


async def test_once_and_again_only_when_the_start_has_changed(home, lab):
    chat = await resumed(home, lab)

    async def warms():
        before = len(lab.requests)
        await types(chat)
        await types(chat)
        return len(lab.requests) - before

    assert await warms() == 1
    await chat.ask("word " * 500)
    await chat.ask()
    assert await warms() == 0
    for change in (p.Choose(p.Choice(model="other")), p.Rewind(4), p.Compact()):
        await chat.do(change)
        assert await warms() == 1
    assert lab.requests[-1].model == "other" and chat.messages[-1].role == "summary"


@pytest.mark.parametrize(
    "command",
    [
        p.Choose(p.Choice(model="other")),
        p.Rewind(0, files=False),
        p.Interrupt(),
        p.Prompt("Go"),
        None,
    ],
)
async def test_it_is_given_up(home, lab, command):
    chat = await resumed(home, lab)
    await types_and_server_reads(chat, lab)
    await (chat.do(command) if command else chat.close())
    await over()
    assert all(run.status == "ok" for run in chat.heard(p.RunEnded)) and not chat.notices


async def test_ollama_is_left_to_finish_and_the_prompt_does_not_wait(home, lab):
    chat = await resumed(home, lab, {"like": "ollama"})
    await types_and_server_reads(chat, lab)
    assert (await chat.ask()).status == "ok" and warming()


async def test_a_prompt_does_not_wait_for_a_warm_up_s_hook(home, lab):
    hook = "[ -e began ] || { touch began; sleep 100; }"
    chat = await resumed(home, lab, hooks=[{"phase": "request", "command": hook, "timeout": 100}])
    await chat.send(p.Typing())
    await soon((home.folder / "began").exists)
    assert (await chat.ask("Go")).status == "ok"
    await over()
    assert len(lab.requests) == 1


@pytest.mark.parametrize("used", [False, True])
async def test_an_early_prompt_goes_to_the_slot_that_has_been_reading(home, lab, used):
    slots = lab.pages["/slots?model=m"] = [
        {"id": 0},
        {"id": 1, "id_task": 7} if used else {"id": 1},
    ]
    chat = await resumed(home, lab)
    await types_and_server_reads(chat, lab)
    if used:
        slots[1]["id_task"] = 8
        await soon(lambda: not [t for t in asyncio.all_tasks() if t.get_name() == "find slot"])
    await chat.ask()
    await chat.ask()
    chosen = [request.body.get("id_slot") for request in lab.requests]
    assert chosen == ([None, 1, None] if used else [0, 0, None])


async def test_the_window_tells_of_typing_a_prompt_and_keeps_the_draft_to_itself(home, lab):
    home.use(lab, LLAMA)
    stored(home)
    async with window(home, "s") as ui:
        await ui.paste("left over")
    lab.requests.clear()
    async with window(home, "s") as ui:
        await ui.see("left over")
        for text in (None, "/hel", "/model m", "!ls"):
            if text:
                ui.app.composer.clear()
                await ui.paste(text)
            await ui.app.tabs.tell_of_typing()
            await over()
        assert not lab.requests
        ui.app.composer.clear()
        await ui.press(*"private")
        await soon(lambda: lab.requests)
        await ui.press(*"words")
        await ui.app.tabs.tell_of_typing()
        await over()
        (warm,) = lab.requests
        assert "First answer" in warm.text and "private" not in warm.text


async def test_an_attached_window_warms_through_the_host(home, lab):
    await resumed(home, lab)
    async with window(home, "s") as ui:
        assert ui.app.tab.status.elsewhere
        await ui.paste("/etc/hosts is empty")
        await soon(lambda: lab.requests)
    assert lab.requests[0].body["max_tokens"] == 1
