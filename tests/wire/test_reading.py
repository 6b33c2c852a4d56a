"""A server that is still reading the prompt."""

import time

import pytest

from tui_gateway import protocol as p

from ..support.endpoint import Raw, sse

ANSWER = [sse({"choices": [{"delta": {"content": "Read."}, "finish_reason": "stop"}]})]
QUICK = {"idle_timeout": 0.3, "attempts": 1}


def progress(processed, total=5000):
    report = {"cache": 1000, "processed": processed, "total": total}
    return sse({"choices": [{"delta": {"content": None}}], "prompt_progress": report})


def slowly(chunks, pause):
    for chunk in chunks:
        time.sleep(pause)
        yield chunk


async def test_llama_cpp_is_asked_how_far_it_has_read_and_that_is_shown(home, lab):
    lab.pages["/props"] = {"total_slots": 1}
    lab.will(Raw([progress(1000), progress(3000), progress(5000), *ANSWER]))
    lab.will(Raw([progress(1000, 1020), *ANSWER]))
    chat = home.chat()
    assert [(await chat.ask()).text for _ in range(2)] == ["Read."] * 2
    assert lab.requests[0].body["return_progress"] is True
    assert [event.reason.partition(": ")[2] for event in chat.heard(p.Waiting)] == [
        "0 of 4,000 tokens",
        "2,000 of 4,000 tokens",
        "",
    ]


async def test_another_server_is_not_asked(home, lab):
    await home.chat().ask()
    assert "return_progress" not in lab.requests[0].body


@pytest.mark.parametrize(("step", "status"), [(10, "ok"), (0, "error")])
async def test_it_is_waited_for_as_long_as_it_gets_on(home, lab, step, status):
    reports = [progress(1000 + n * step) for n in range(80)]
    home.use(lab.will(Raw(slowly(reports + ANSWER, 0.05))), {"like": "llamacpp"}, retry=QUICK)
    assert (await home.chat().ask()).status == status


@pytest.mark.parametrize(("entry", "status"), [({"like": "lmstudio"}, "ok"), ({}, "error")])
async def test_a_local_server_may_be_silent_for_longer_over_a_long_prompt(home, lab, entry, status):
    home.use(lab.will(Raw(slowly(ANSWER, 1))), entry | {"context_length": 10**6}, retry=QUICK)
    assert (await home.chat().ask("word " * 30_000)).status == status
