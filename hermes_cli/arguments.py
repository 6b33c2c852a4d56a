"""The command line. A first word that names no command begins a prompt."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from typing import Any

from . import __version__

COMMANDS = {
    "session": "list, search, resume, export and manage sessions",
    "model": "choose a provider and model, and manage providers",
    "mcp": "list, add, remove and sign in to MCP servers",
    "worktree": "remove a worktree that --worktree made",
    "import": "bring a set-up and sessions from Hermes Agent or Claude Code",
    "doctor": "check the config, keys, endpoints and store",
    "acp": "serve editors over the Agent Client Protocol",
    "completion": "print the shell completion script",
}
_REF = "a session's id, a unique start of it, or its title"


def _add(parser: Any, *names: str, complete: str = "", **options: Any) -> None:
    action = parser.add_argument(*names, **options)
    if complete and "_ARGCOMPLETE" in os.environ:
        from .commands import completion

        vars(action)["completer"] = getattr(completion, complete)


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 10**9:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _route_flags(parser: ArgumentParser) -> None:
    _add(parser, "--provider", default="", complete="providers", help="an entry or a built-in")
    _add(parser, "-m", "--model", default="", complete="models", help="the model's name")
    _add(parser, "--base-url", default="", metavar="URL", help="an unnamed, keyless endpoint")
    _add(
        parser,
        "--reasoning",
        default="",
        type=str.lower,
        metavar="EFFORT",
        help="default, none, minimal, low, medium, high, xhigh or max",
    )
    _add(
        parser,
        "--approve",
        choices=("plan", "ask", "edits", "sandbox", "all"),
        help="what runs without asking",
    )


def _override_flags(parser: ArgumentParser) -> None:
    for name, value, about in (
        ("--allow", "RULE", "run such calls unasked, as in 'shell(pytest *)'"),
        ("--deny", "RULE", "never run such calls"),
        ("--instructions", "TEXT", "add to the system prompt"),
    ):
        _add(parser, name, action="append", default=[], metavar=value, help=about)
    _add(parser, "--max-steps", type=_count, metavar="N", help="at most N model calls in a run")


def _chat_flags(parser: ArgumentParser) -> None:
    _add(
        parser,
        "-p",
        "--print",
        dest="once",
        nargs="?",
        const="",
        metavar="PROMPT",
        help="one run without the interface; piped input is added",
    )
    _add(parser, "--json", action="store_true", help="with -p: one event a line")
    _add(parser, "--detach", action="store_true", help="with -p: print the session's id, and go on")
    _add(parser, "--output-schema", metavar="FILE", help="with -p: answer in JSON that fits it")
    _add(parser, "--image", action="append", default=[], metavar="FILE", help="attach an image")
    _add(parser, "--cwd", default="", metavar="DIR", help="the folder to work in")
    _add(
        parser,
        "--worktree",
        nargs="?",
        const="",
        metavar="NAME",
        help="work in a git worktree and branch of its own",
    )
    _route_flags(parser)
    _override_flags(parser)
    parser.set_defaults(handler="commands.chat.chat")


def _session(parser: ArgumentParser) -> None:
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, about: str, handler: str = "", ref: bool = False) -> ArgumentParser:
        sub = commands.add_parser(name, help=about, description=about)
        sub.set_defaults(handler=f"commands.{handler or 'session.' + name}")
        if ref:
            _add(sub, "ref", metavar="REF", complete="sessions", help=_REF)
        return sub

    resume = command("resume", "carry on with a session; without REF, choose from a list")
    _add(resume, "resume", metavar="REF", nargs="?", default="", complete="sessions", help=_REF)
    _chat_flags(resume)
    resume.set_defaults(prompt=[], latest=False)
    search = command("search", "search titles and messages, best first", "listing.search")
    _add(search, "query", nargs="+", metavar="QUERY")
    listing = command("list", "list sessions, newest first", "listing.newest")
    _add(listing, "--live", action="store_true", help="only those that are open or running")
    for sub in (listing, search):
        _add(sub, "--limit", type=_count, metavar="N", help="at most N sessions")
        _add(sub, "--here", action="store_true", help="only this folder's")
        _add(sub, "--json", action="store_true", help="print JSON")
    wait = command("wait", "wait for its run, and print what -p would", "live.wait", ref=True)
    _add(wait, "--json", action="store_true", help="one event a line")
    send = command("send", "steer a live session's run, or start one", "live.send", ref=True)
    _add(send, "text", nargs="+", metavar="TEXT")
    command("stop", "interrupt a live session's run, and end its jobs", "live.stop", ref=True)
    show = command("show", "print a session", "transfer.show", ref=True)
    _add(show, "--json", action="store_true", help="print its session record")
    export = command("export", "print a session record, or a document", "transfer.export")
    _add(export, "ref", metavar="REF", nargs="?", complete="sessions", help=_REF)
    _add(export, "--all", action="store_true", help="every session")
    _add(
        export,
        "--format",
        choices=("json", "jsonl", "md", "html"),
        default="json",
        type=str.lower,
        help="default: json",
    )
    load = command(
        "import", "read session records, or other clients' session files", "transfer.load"
    )
    _add(load, "path", metavar="PATH", help="a file, or a folder to search")
    _add(load, "--json", action="store_true", help="list the new sessions")
    _add(command("rename", "give a session a title", ref=True), "title", nargs="+", metavar="TITLE")
    fork = command("fork", "start a new session from this one's history", ref=True)
    _add(fork, "--at", type=_count, metavar="N", help="keep only the first N messages")
    _add(fork, "--title", default="", help="default: this one's, with (fork) added")
    _add(fork, "--json", action="store_true", help="print JSON")
    delete = command("delete", "remove a session and its words from the disk", ref=True)
    _add(delete, "-y", "--yes", action="store_true", help="do not ask")
    rebind = command("rebind", "move all of one provider's sessions to another")
    _add(
        rebind, "--from", dest="source", required=True, metavar="A", help="a provider's name or URL"
    )
    _add(
        rebind,
        "--to",
        dest="target",
        required=True,
        metavar="B",
        complete="providers",
        help="an entry or a built-in",
    )
    _add(rebind, "-m", "--model", default="", help="also change their model")


def _model(parser: ArgumentParser) -> None:
    parser.set_defaults(handler="commands.model.pick")
    commands = parser.add_subparsers(metavar="COMMAND")

    def command(name: str, handler: str, about: str, provider: bool = True) -> ArgumentParser:
        sub = commands.add_parser(name, help=about, description=about)
        sub.set_defaults(handler=f"commands.model.{handler}")
        if provider:
            _add(sub, "provider", metavar="PROVIDER", complete="providers")
        return sub

    listing = command("list", "listing", "list the providers", False)
    _add(listing, "--json", action="store_true", help="print JSON")
    _add(
        command("set", "choose", "set the default for new sessions"),
        "model",
        metavar="MODEL",
        complete="models",
    )
    add = command("add", "add", "add an endpoint; without arguments, by a form", False)
    _add(add, "name", metavar="NAME", nargs="?")
    _add(add, "--base-url", default="", metavar="URL", help="such as http://127.0.0.1:8000/v1")
    _add(add, "--key-env", default="", metavar="VARIABLE", help="the variable that holds its key")
    _add(add, "--key-stdin", action="store_true", help="read its key from standard input")
    _add(add, "-m", "--model", default="", help="its default model")
    _add(
        add,
        "--api-mode",
        default="chat_completions",
        choices=("chat_completions", "responses", "anthropic_messages"),
        help="its protocol; default: chat_completions",
    )
    _add(add, "--no-test", action="store_true", help="do not try the connection first")
    command("key", "key", "store a provider's key, typed unseen or piped in")
    _add(
        command("remove", "remove", "remove an entry and its stored key"),
        "-y",
        "--yes",
        action="store_true",
        help="do not ask",
    )


def _fill(name: str, parser: ArgumentParser) -> None:
    match name:
        case "session":
            _session(parser)
        case "model":
            _model(parser)
        case "mcp":
            from . import mcp_arguments

            mcp_arguments.fill(parser)
        case "worktree":
            _add(parser, "verb", choices=("remove",), help="unless it holds uncommitted work")
            _add(parser, "name", metavar="NAME")
            parser.set_defaults(handler="commands.worktree.remove")
        case "import":
            _add(parser, "source", choices=("hermes", "claude"))
            _add(parser, "home", metavar="DIR", nargs="?", help="default: its usual folder")
            _add(parser, "--json", action="store_true", help="list the new sessions")
            parser.set_defaults(handler="commands.transfer.from_home")
        case "doctor":
            _add(parser, "--repair", action="store_true", help="rebuild a damaged store")
            parser.set_defaults(handler="commands.doctor.doctor")
        case "acp":
            _route_flags(parser)
            _override_flags(parser)
            _add(parser, "--setup", action="store_true", help="choose a provider, and exit")
            parser.set_defaults(handler="commands.chat.acp")
        case "completion":
            _add(parser, "shell", choices=("bash", "zsh", "fish"))
            parser.set_defaults(handler="commands.completion.script")


def _top() -> ArgumentParser:
    from argparse import RawDescriptionHelpFormatter

    parser = ArgumentParser(
        "hermes-tui",
        usage="hermes-tui [options] [PROMPT]\n       hermes-tui COMMAND ...",
        description="A terminal agent client whose sessions always come back.",
        epilog="commands:\n"
        + "\n".join(f"  {name:<12}{about}" for name, about in COMMANDS.items()),
        formatter_class=RawDescriptionHelpFormatter,
    )
    _add(parser, "-V", "--version", action="version", version=f"hermes-tui {__version__}")
    which = parser.add_mutually_exclusive_group()
    _add(
        which,
        "-c",
        "--continue",
        dest="latest",
        action="store_true",
        help="continue this folder's latest session",
    )
    _add(
        which,
        "-r",
        "--resume",
        nargs="?",
        const="",
        metavar="REF",
        complete="sessions",
        help=f"resume: {_REF}",
    )
    _chat_flags(parser)
    return parser


def parse(argv: Sequence[str]) -> Namespace:
    if "_ARGCOMPLETE" in os.environ:
        import argcomplete

        commands = (parser := _top()).add_subparsers()
        for name, about in COMMANDS.items():
            _fill(name, commands.add_parser(name, help=about))
        argcomplete.autocomplete(parser, always_complete_options=False)
    if argv and argv[0] in COMMANDS:
        parser = ArgumentParser(f"hermes-tui {argv[0]}", description=COMMANDS[argv[0]])
        _fill(argv[0], parser)
        return parser.parse_args(argv[1:])
    _add(parser := _top(), "prompt", nargs="*", metavar="PROMPT", help="the first message")
    return parser.parse_args(argv)
