"""Every slash command. Completion, the palette and `/help` all come from this table."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct

from sessions.errors import InputError
from tui_gateway.base.provider import EFFORTS

from .. import keys
from ..choices import Option
from ..dialogs.picker import Picker
from ..items import document
from . import (
    changes,
    custom,
    history,
    jobs,
    leaving,
    mcp,
    models,
    permissions,
    reports,
    sessions,
    view,
    worktrees,
)
from .interface import Chat

Offers = Callable[[Chat], Awaitable[Sequence[Option]]]


class Command(Struct, frozen=True):
    spelled: str
    """Its name, then its aliases."""
    takes: str
    """`<needed>` or `[optional]`."""
    about: str
    run: Callable[[Chat, str], Awaitable[None]]
    offers: Offers | None = None

    @property
    def names(self) -> list[str]:
        return self.spelled.split()

    @property
    def key(self) -> str:
        return next(
            (key.title() for key, name in keys.COMMANDS.items() if name == self.names[0]), ""
        )


def _words(*words: str) -> Offers:
    async def offers(_: Chat) -> list[Option]:
        return [Option(word, word) for word in words]

    return offers


def _about(command: Command, also: str) -> str:
    return f"{command.about} ({also})" if also else command.about


async def _help(chat: Chat, _: str) -> None:
    rows = ["| Command | Does |", "|---|---|"]
    for command in COMMANDS:
        name, *aliases = (f"/{name}" for name in command.names)
        also = ", ".join(filter(None, (command.key, *aliases)))
        usage = f"{name} {command.takes}".strip().replace("|", "\\|")
        rows.append(f"| `{usage}` | {_about(command, also)} |")
    rows += ["", "| Key | Does |", "|---|---|"]
    rows += (f"| `{key}` | {about} |" for *_, key, about in (*keys.OTHERS, *keys.WINDOW))
    chat.add(document("\n".join(rows)))
    await custom.show(chat)


async def _palette(chat: Chat, _: str) -> None:
    async def chosen(command: Command) -> None:
        if "<" in command.takes:
            chat.composer.put(f"/{command.names[0]} {chat.composer.value}")
        else:
            await command.run(chat, "")

    options = [Option(c, f"/{c.names[0]}", _about(c, c.key)) for c in COMMANDS]
    chat.ask(Picker("Commands", options), chosen)


_WHAT = _words("both", "conversation", "files")
COMMANDS = (
    Command(
        "model",
        "[model]",
        "Change this session's model; --global sets the default",
        models.model,
        models.known,
    ),
    Command(
        "reasoning",
        "[effort]",
        "Set the reasoning effort",
        models.reasoning,
        _words("default", *EFFORTS, "show", "hide"),
    ),
    Command(
        "new",
        "[title]",
        "Start another session; --worktree [name] gives it a worktree",
        sessions.new,
    ),
    Command("clear reset", "[title]", "Close this session, and start afresh", sessions.clear),
    Command(
        "resume sessions", "[session]", "Open a stored session", sessions.resume, sessions.titles
    ),
    Command("search", "[words]", "Search all sessions", sessions.search),
    Command("switch", "[number]", "Go to the next live session", sessions.switch, sessions.live),
    Command("close", "", "Close this live session", sessions.close),
    Command("title rename", "[title]", "Name this session", sessions.title),
    Command("fork branch", "[title]", "Carry on in a copy of this session", sessions.fork),
    Command("delete", "", "Delete this session from the disk", sessions.delete),
    Command(
        "export save",
        "[file]",
        "Write this session to a .md, .html or .jsonl file",
        sessions.export,
    ),
    Command(
        "cd",
        "[folder]",
        "Work in another folder, by default the session's own",
        sessions.change_folder,
    ),
    Command(
        "worktree",
        "<remove> [name]",
        "Remove a worktree, by default this one",
        worktrees.worktree,
        _words("remove"),
    ),
    Command(
        "diff",
        "[session]",
        "Browse the last run's changes, or the session's",
        changes.diff,
        _words("run", "session"),
    ),
    Command("review", "[focus]", "Have a read-only sub-agent review the changes", changes.review),
    Command("retry", "", "Restore the files, and answer the last prompt again", history.retry),
    Command("continue", "", "Pick up a run that was interrupted", history.pick_up),
    Command(
        "undo", "[count] [what]", "Take back the last prompt and its edits", history.undo, _WHAT
    ),
    Command("redo", "", "Bring back what was last taken back", history.redo),
    Command("rewind", "", "Go back to an earlier prompt", history.rewind),
    Command("rollback", "[count]", "Take back edits, and keep the conversation", history.rollback),
    Command("edit", "", "Restore the files, and edit an earlier prompt", history.edit),
    Command("tree", "", "Move between this session's branches", history.tree),
    Command("compact compress", "[focus]", "Summarise the older history", history.compact),
    Command("steer", "<text>", "Say something after the run's current tool calls", history.steer),
    Command("queue q", "<text>", "Send something once the run has ended", history.queue),
    Command(
        "background bg btw",
        "<text>",
        "Ask in another live session, and stay here",
        sessions.background,
    ),
    Command("stop", "", "Interrupt the run", history.stop),
    Command("jobs", "[stop number]", "Read the logs of background jobs, or stop one", jobs.jobs),
    Command(
        "approve",
        "[mode]",
        "Set what runs without asking",
        permissions.approve,
        _words(*permissions.MODES),
    ),
    Command("plan", "[task]", "Enter or leave plan mode, which only reads", permissions.plan),
    Command(
        "permissions", "", "List the allow and deny rules, and revoke one", permissions.permissions
    ),
    Command("yolo", "", "Switch between approving everything and asking", permissions.yolo),
    Command("image", "<file>", "Attach an image to the next prompt", view.image),
    Command("prompt compose", "", "Write the prompt in $EDITOR", view.editor),
    Command("recall", "", "Search earlier prompts", view.recall),
    Command("find", "[text]", "Find in this session", view.find),
    Command(
        "copy",
        "[code] [n]",
        "Copy the last reply, or a code block of it",
        view.copy,
        _words("code"),
    ),
    Command("history", "", "List this session's prompts, and go to one", view.outline),
    Command("verbose", "", "Unfold or fold all reasoning and tool output", view.verbose),
    Command(
        "theme skin",
        "[name]",
        "Change the colours, and save the choice",
        view.theme,
        _words(*view.THEMES),
    ),
    Command("redraw", "", "Draw the screen again", view.redraw),
    Command("usage", "", "Show tokens, cache and cost", reports.usage),
    Command("status config", "", "Show the session, its route and where files are", reports.status),
    Command("tools toolsets", "", "List the tools that the model has", reports.tools),
    Command(
        "mcp",
        "[login name|accept|revoke]",
        "List MCP servers, sign in, or review .mcp.json",
        mcp.mcp,
        _words("login", "accept", "revoke"),
    ),
    Command("skills", "", "List the skills", reports.skills),
    Command(
        "reload reload-mcp reload-skills",
        "",
        "Restart MCP servers, and take up their tools",
        reports.reload,
    ),
    Command("version v", "", "Show the version", reports.version),
    Command("palette", "", "Search these commands", _palette),
    Command("help", "", "List commands and keys", _help),
    Command("detach", "", "Give the shell back, and let the runs go on", leaving.detach),
    Command("quit exit", "", "Quit; --delete also deletes the session", leaving.leave),
)


def named(name: str) -> Command | None:
    return next((command for command in COMMANDS if name.lower() in command.names), None)


async def run(chat: Chat, text: str) -> None:
    name, *rest = text[1:].split(maxsplit=1) or ["help"]
    command, argument = named(name), "".join(rest).strip()
    if command is None:
        await custom.run(chat, name, text)
        return
    if "<" in command.takes and not argument:
        raise InputError(f"Usage: /{name} {command.takes}")
    await command.run(chat, argument)
