"""What start-up does without. Most of its time goes on imports, so these are what is counted."""

import subprocess
import sys

import pytest

from .support.terminal import Terminal

RARELY_NEEDED = """
    PIL acp anthropic argcomplete copilot json_repair jsonschema markdown_it mcp
    tomlkit trafilatura tree_sitter_bash yaml
"""
AFTER_THE_FIRST_FRAME = """
    anyio email hashlib httpx2 importlib.metadata openai pathspec pydantic pygments
    textual.command textual.widgets._toast rich.table rich.traceback
    hermes_cli.tui.dialogs hermes_cli.tui.slash.table sessions.records sessions.search
    tui_gateway.client.attachment tui_gateway.executors tui_gateway.policy.gate tui_gateway.prompt
    tui_gateway.tools.registry tui_gateway.wire
"""
NOT_FOR_ONE_RUN = "html openai.resources openai.types.chat pygments pyromark rich textual"

FIRST_FRAME = """
import sys
from pathlib import Path
from hermes_cli import main
from hermes_cli.tui.shortcuts import import_textual
import_textual()
from hermes_cli.tui.app import ChatApp
ChatApp.painted = lambda app: (Path("modules").write_text(" ".join(sys.modules)), app.exit())
main.run()
"""
ONE_RUN = "import sys; from hermes_cli.main import main; main(['-p', 'hi']); print(*sys.modules)"


def among(loaded, *lists):
    return set(loaded.split()) & set(" ".join(lists).split())


@pytest.mark.parametrize("flags", [(), ("-r", "old")])
def test_the_first_frame_does_without_the_agent_and_the_dialogs(home, lab, flags):
    said = [{"role": "user", "content": "hello"}, {"role": "assistant", "content": "**Hi.**"}]
    route = {"model": "tiny", "model_config": {"provider": "custom:lab"}}
    home.load({"id": "old", **route, "messages": said})
    with Terminal(home, *flags, command=[sys.executable, "-c", FIRST_FRAME]) as terminal:
        assert terminal.exited() == 0
    loaded = (home.project / "modules").read_text()
    assert among(loaded, "textual.app", RARELY_NEEDED, AFTER_THE_FIRST_FRAME) == {"textual.app"}


def test_a_plain_run_does_without_the_window_and_the_tools_libraries(home, lab):
    done = subprocess.run([sys.executable, "-c", ONE_RUN], input="", capture_output=True, text=True)
    answer, _, loaded = done.stdout.partition("\n")
    assert answer == "ok", done.stderr
    assert among(loaded, "openai", RARELY_NEEDED, NOT_FOR_ONE_RUN) == {"openai"}
