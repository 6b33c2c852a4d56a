"""Long replies, pastes and lists."""

import json
import threading
import time

from ..support.endpoint import Say
from .front_ends import answering, scripted
from .inputs import END, SCRIPTED, source, words
from .timing import command, in_the_window, timed, warmed


def protocols(home, size):
    for mode in ("chat_completions", "responses", "anthropic_messages"):
        home.use(home.endpoint, {"api_mode": mode, "context_length": 10**9})
        yield f"{mode}, window, s", in_the_window(home, f"run-markdown-{size}")[0]
        yield f"{mode}, -p, s", command(home, "-p", f"run-markdown-{size}", times=1)[0]


def pasting(home, size):
    with warmed(home) as terminal:
        text = "\r".join(words(12) for _ in range(size))
        started = time.monotonic()
        threading.Thread(target=terminal.send, args=(f"\x1b[200~{text}\x1b[201~",)).start()
        yield "folded, s", terminal.see("[pasted") - started
        yield "sent and answered, s", timed(terminal, "\r", END)


def models(home, size):
    home.endpoint.list_models(size)
    with warmed(home) as terminal:
        timed(terminal, "/model", "/model")
        yield "filled, ms", timed(terminal, "\r", "vendor/model-5") * 1000
        timed(terminal, "model-9", "model-91")
        terminal.idle(0.3)
        yield "a key, ms", timed(terminal, "8", "› custom:lab · vendor/model-98") * 1000


@scripted
def calls_as_text(home, size):
    """A file that is written by a call in the reply's text."""
    written = {"name": "write_file", "arguments": {"path": "new", "content": source(size, "new")}}
    yield [Say(f"<tool_call>{json.dumps(written)}</tool_call>", piece=8)]
    assert (home.project / "new").read_text() == source(size, "new")
    (home.project / "new").unlink()


@scripted
def calls_as_examples(home, size):
    """Each looks like a call until it has been read."""
    shown = '<tool_call>{"name": "shell", "arguments": {"command": "touch ran"}}</tool_call>'
    text = "".join(f'For example:\n{shown}\n\n{{"name": "row {n}"}}\n\n' for n in range(size))
    yield [Say(f"{text}{END}", piece=8)]
    assert not (home.project / "ran").exists()


def output_schema(home, size):
    row = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    schema = home.write("schema.json", json.dumps({"type": "array", "items": row}))
    rows = [{"n": n, "note": words(5)} for n in range(size)]
    home.endpoint.script([Say(json.dumps(one), piece=200) for one in ([*rows, {}], rows)])
    yield "-p, s", command(home, "-p", SCRIPTED, "--output-schema", schema, times=1)[0]


SCENARIOS = {
    "markdown": ("Markdown reply, KB", 100, answering("markdown")),
    "fence": ("Code fence, lines", 500, answering("fence")),
    "table": ("Table, rows", 500, answering("table")),
    "list": ("List, items", 500, answering("list")),
    "line": ("One line, KB", 100, answering("line")),
    "cjk": ("CJK reply, KB", 30, answering("cjk")),
    "protocols": ("Each protocol, KB", 10, protocols),
    "paste": ("Paste, lines", 1000, pasting),
    "models": ("Model picker, models", 100, models),
    "textcall": ("A call written as text, lines", 300, calls_as_text),
    "examples": ("Calls shown as examples", 70, calls_as_examples),
    "schema": ("--output-schema, rows", 700, output_schema),
}
