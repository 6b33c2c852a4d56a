"""What a real llama-server has cached when the prompt comes."""

import json
import urllib.request

import pytest

from tui_gateway import protocol as p

from ..support.home import exchange, soon
from .conftest import free_port, llama_command

pytestmark = pytest.mark.real


@pytest.mark.parametrize(
    ("model", "slots", "early"),
    [("granite", 1, False), ("smol", 4, False), ("smol", 1, True), ("smol", 4, True)],
)
async def test_the_history_is_read_while_the_user_types(home, spawn, model, slots, early):
    url = f"http://127.0.0.1:{(port := free_port())}"
    more = ["-np", str(slots), "--kv-unified", "-b", "64"]
    spawn([*llama_command(port, "sk-test-key", 4096, model), *more], f"{url}/health")
    entry = {"base_url": f"{url}/v1", "api_key": "sk-test-key", "max_tokens": 4}
    home.configure(providers={"lab": entry}, agent={"tools": ["shell"]})
    texts = [f"Fact {n}: " + "the river runs past the old mill. " * 12 for n in range(4)]
    route = {"model": model, "model_config": {"provider": "lab"}}
    home.load({"id": "s", **route, "messages": exchange(*texts)})

    def used_slots():
        asked = urllib.request.Request(f"{url}/slots", headers={"X-Api-Key": "sk-test-key"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(asked) as answer:
            return [slot for slot in json.load(answer) if "id_task" in slot]

    chat = await home.chat("s")
    await chat.send(p.Typing())
    await soon(used_slots, 60)
    if not early:
        await soon(lambda: not used_slots()[0]["is_processing"], 120)
    usage = (await chat.ask("What runs past the mill?")).usage
    assert usage.input_tokens > 600 and len(used_slots()) == 1
    # All but the prompt and its notes.
    assert usage.cache_read_input_tokens >= (64 if early else usage.input_tokens - 100)


async def test_reading_a_prompt_shows_its_progress(home, spawn):
    url = f"http://127.0.0.1:{(port := free_port())}"
    spawn([*llama_command(port, "sk-test-key", 4096, "smol"), "-b", "128"], f"{url}/health")
    entry = {"base_url": f"{url}/v1", "api_key": "sk-test-key", "max_tokens": 4, "model": "smol"}
    home.configure(providers={"lab": entry}, agent={"tools": ["shell"]})
    chat = await home.chat()
    await chat.ask("The river runs past the old mill. " * 60)
    *reports, last = (event.reason for event in chat.heard(p.Waiting))
    assert len(set(reports)) > 3 and all("reading the prompt" in one for one in reports)
    assert last == ""
