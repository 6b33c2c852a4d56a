"""Chat, `-p`, `session resume` and `acp`: opening a session for one of the front ends."""

import sys
from argparse import Namespace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from msgspec.structs import replace

from sessions.errors import InputError
from tui_gateway.base.install import missing_extra
from tui_gateway.protocol import Choice, Open, Prompt

from .. import foreground
from .common import require_terminal
from .overrides import OverridingClient, read_schema

MAX_PIPED_BYTES = 32 * 2**20


def _choice(options: Namespace) -> Choice:
    return Choice(options.provider, options.model, options.base_url, options.reasoning)


def _piped() -> str:
    if sys.stdin is None or sys.stdin.isatty():
        return ""
    data = sys.stdin.buffer.read(MAX_PIPED_BYTES + 1)
    if len(data) > MAX_PIPED_BYTES:
        raise InputError(f"Piped input may be {MAX_PIPED_BYTES >> 20} MiB at most.")
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n").strip("\n")


def _prompt(options: Namespace) -> Prompt:
    text = " ".join(filter(None, (options.once, *options.prompt)))
    images: tuple[str, ...] = ()
    if options.image:
        from tui_gateway.tools.images import image_url

        images = tuple(image_url(Path(name)) for name in options.image)
    return Prompt(text, "" if options.once is None else _piped(), images)


def _open(options: Namespace) -> Open:
    """It makes the worktree, so call it once all else has been checked."""
    headless, folder = options.once is not None, options.cwd
    if options.worktree is not None:
        from . import worktree

        folder = worktree.make(options)
    return Open(
        cwd=folder or ".",
        ref=options.resume or "",
        latest=options.latest,
        choice=_choice(options),
        approve=options.approve,
        own_folder="ignore" if folder else "use" if headless else "offer",
        attended=options.detach or not headless,
        patient=options.detach or not headless,
        in_window=not headless,
    )


def _once(options: Namespace) -> int:
    from ..headless import Headless

    with (headless := Headless(as_json=options.json, whole_only=bool(options.output_schema))):
        prompt = _prompt(options)
        if not (prompt.text.strip() or prompt.attached.strip()):
            raise InputError("-p needs a prompt, as an argument or piped in.")
        if options.resume == "":
            raise InputError("With -p there is no picker. Give the session's id, or use -c.")
        schema_text = ""
        if options.output_schema is not None:
            from tui_gateway.base.output_schema import OutputSchema

            schema = OutputSchema(read_schema(Path(options.output_schema)))
            attached = "\n\n".join(filter(None, (prompt.attached, schema.request)))
            prompt, schema_text = replace(prompt, attached=attached), schema.text
        client = OverridingClient(options, schema_text)
        let_go = partial(foreground.give_back, 0) if options.detach else None
        return headless.run(client, _open(options), prompt, let_go)


def chat(options: Namespace) -> int:
    if options.once is not None:
        return _once(options)
    if options.json:
        raise InputError("--json goes with -p.")
    if options.output_schema is not None:
        raise InputError("--output-schema goes with -p.")
    if options.detach:
        raise InputError("--detach goes with -p. In the window, use /detach.")
    if options.resume == "" and (options.prompt or options.image):
        raise InputError("To resume with a prompt or an image, give the session's id, or use -c.")
    require_terminal("For one run without it, use -p PROMPT.")
    from ..tui import launch

    client, first = OverridingClient(options), _prompt(options)
    return launch.chat(client, _open(options), first, pick=options.resume == "")


def acp(options: Namespace) -> int:
    if options.setup:
        from .model import pick

        return pick(options)
    if not find_spec("acp"):
        raise missing_extra("`hermes-tui acp`", "acp")
    from ..acp.serve import serve

    serve(OverridingClient(options), _choice(options), options.approve)
    return 0
