"""Generated inputs, and a model server in a process of its own that answers with them."""

import itertools
import multiprocessing
import os
import random
import re
import subprocess
import time
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

from ..support.endpoint import Endpoint, Say, use

END = "FINISHED"
SCRIPTED = "run-script-0"
"""The prompt that is answered with the replies given to `script`."""
ROUTE = {"model": "m", "model_config": {"provider": "custom:lab"}}
_RNG = random.Random(3)
_WORDS = [
    "".join(_RNG.choices("etaoinshrdlcumwfgypbvk", k=_RNG.randint(2, 9))) for _ in range(30_000)
]
_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
COMMON, RARE = _WORDS[0], max(_WORDS[-20:], key=len)


def words(count, rng=_RNG):
    """Frequencies fall off as they do in prose."""
    return " ".join(rng.choices(_WORDS, cum_weights=_WEIGHTS, k=count))


def conversation(count, length=80):
    roles = itertools.cycle(("user", "assistant"))
    return [{"role": next(roles), "content": f"msg{n}. {words(length)}"} for n in range(count)]


def source(lines, version):
    return "".join(
        f"    total += weigh({n}, {version if n % 2 else 'kept'!r})\n" for n in range(lines)
    )


def make_files(home, size):
    for n in range(size):
        folder = home.project / f"pkg{n // 2000}/mod{n // 50}"
        if not n % 50:
            folder.mkdir(parents=True)
        (folder / f"file{n}.py").write_text("needle\n" if n == 77 else "hay = 1\n" * 20)
    os.sync()
    time.sleep(2)  # A project's files are seldom brand new, and undo treats such ones apart.


def git(home, *args):
    identity = ("-c", "user.name=Bench", "-c", "user.email=bench@example.com")
    subprocess.run(
        ["git", "-c", "gc.auto=0", *identity, *args],
        cwd=home.project,
        env=home.env,
        check=True,
        capture_output=True,
    )


def commit_all(home):
    for args in (["init"], ["add", "."], ["commit", "-m", "All"]):
        git(home, *args)


def configure(home, **tables):
    home.use(home.endpoint, {"context_length": 10**9}, **tables)


def _section(n):
    return f"### Part {n}\n\n{words(60)} **{words(2)}**\n\n1. {words(8)}\n2. `{words(1)}`\n\n```js\nconst a{n} = f({n});\n```\n\n"


REPLIES = {
    "markdown": lambda kb: "".join(map(_section, range(kb * 2))),
    "fence": lambda n: (
        "```python\n" + "".join(f"x{i} = call({i}, 'text')  # note\n" for i in range(n)) + "```"
    ),
    "table": lambda n: (
        "|n|name|note|\n|-:|-|-|\n" + "".join(f"|{i}|{words(1)}|{words(6)}|\n" for i in range(n))
    ),
    "list": lambda n: "".join(f"- {words(8)}\n" for _ in range(n)),
    "line": lambda kb: words(kb * 200)[: kb * 1000],
    "cjk": lambda kb: "".join(
        "".join(chr(_RNG.randint(0x4E00, 0x7000)) for _ in range(110)) + "。\n\n"
        for _ in range(kb * 3)
    ),
}
# Each call differs from the last, or the run would be stopped as stuck.
_STEPS = {
    "read": lambda n: use("read_file", path="f", limit=100_000 + n),
    "edit": lambda n: use("write_file", path="f", content=f"{n}\n" * 50),
    "shell": lambda n: use("shell", command=f"true {n}"),
    "mcp": lambda n: use("mcp__s__do", n=n),
    "delegate": lambda n: use("delegate", task=f"{n} answer"),
}
_CALLS = {
    "output": lambda mb: use("shell", command=f"yes 'a line of output' | head -c {mb}000000"),
    "search": lambda _: use("shell", command="grep -r needle ."),
    "rewrite": lambda lines: use("write_file", path="f", content=source(lines, "new")),
}


def _serve(pipe):
    endpoint, made, script = Endpoint(), {}, []

    def answer(request):
        """The prompt says what to do: `run-NAME-SIZE`."""
        endpoint.requests.clear()
        start = request.raw.rfind(b"run-")
        asked = re.match(rb"run-([a-z]+)-(\d+)", request.raw[start:])
        name, size = (asked[1].decode(), int(asked[2])) if asked else ("", 0)
        done = request.raw.count(b'"role":"tool"', start)
        if b"Review these changes" in request.raw:
            return "Reviewed."
        if name == "script":
            replied = request.raw.count(b'"role":"assistant"', start)
            return script[replied] if replied < len(script) else END
        if name in _STEPS and done < size:
            return _STEPS[name](done)
        if name == "rewrite" and not done:  # A file must be read before it is replaced.
            return _STEPS["read"](0)
        if name in _CALLS and done == (name == "rewrite"):
            return _CALLS[name](size)
        if request.raw.endswith(b'answer"}]}'):  # A sub-agent's answer is not the end of the run.
            return "ok"
        if name == "paced":
            return Say(REPLIES["markdown"](size) + END, piece=4, pause=0.001)
        if name == "slow":  # 50 tokens a second, as from a real model.
            return Say(REPLIES["markdown"](size) + END, piece=4, pause=0.02)
        if name in REPLIES:
            made[name, size] = made.get((name, size)) or REPLIES[name](size)
            return Say(f"{made[name, size]}\n\n{END}", piece=8)
        return END

    endpoint.otherwise = answer
    pipe.send(endpoint.url)
    while True:
        match pipe.recv():
            case "models", count:
                endpoint.models = [{"id": f"vendor/model-{n}"} for n in range(count)]
            case "script", replies:
                script[:] = replies
        pipe.send("set")


@contextmanager
def model_server():
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(
        target=_serve, args=(theirs,), daemon=True
    )
    process.start()

    def tell(*message):
        ours.send(message)
        ours.recv()

    try:
        yield SimpleNamespace(
            url=ours.recv(), list_models=partial(tell, "models"), script=partial(tell, "script")
        )
    finally:
        process.kill()
