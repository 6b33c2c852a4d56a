"""Commands for the route."""

from functools import partial

from sessions.errors import InputError
from tui_gateway import protocol as p
from tui_gateway.base.provider import EFFORTS
from tui_gateway.protocol.providers import LacksDefault, ListProviders, SetDefault

from ..choices import Option
from ..dialogs.dialog import Question
from ..dialogs.models import ModelPicker
from .interface import Chat


async def _use(chat: Chat, choice: p.Choice, *, default: bool) -> None:
    tab = chat.tab
    default = default or await chat.client.request(LacksDefault(tab.id))
    await tab.send(p.Choose(choice))
    if question := tab.status.undecided:
        raise InputError(f"{question.reason} Name one too: /model PROVIDER MODEL")
    when = " from the next run" if tab.running else ""
    text = f"Using {tab.status.route.label}{when}."
    if default:
        await chat.client.request(SetDefault(tab.status.choice or choice))
        text += " It is the default for new sessions."
    chat.tell(text)
    chat.tabs.preload()


def _choose(
    chat: Chat, *, reason: str = "", candidate: p.Choice | None = None, default: bool = False
) -> None:
    first_is = "suggested" if candidate else "current"
    picker = ModelPicker(chat.client, candidate or chat.tab.status.choice, first_is, note=reason)
    chat.ask(picker, partial(_use, chat, default=default))


def ask_for_route(chat: Chat, question: p.Question) -> None:
    if not chat.in_dialog:
        if chat.tab.status.stored:
            chat.tell(f"{question.reason} Nothing is sent until you choose.", "warning")
        _choose(chat, reason=question.reason, candidate=question.candidate)


async def known(chat: Chat) -> list[Option]:
    providers = await chat.client.request(ListProviders())
    names = (f"{entry.identity} {name}" for entry in providers.entries for name in entry.models)
    return [Option(name, name) for name in names]


async def model(chat: Chat, argument: str) -> None:
    """`/model`, `/model MODEL`, `/model PROVIDER [MODEL]` or `/model MODEL --provider NAME`."""
    default = "--global" in argument.split()
    words = [
        word for word in argument.split() if word not in ("--global", "--session", "--refresh")
    ]
    if "--provider" in words[:-1]:
        at = words.index("--provider")
        words = [words[at + 1], *words[:at], *words[at + 2 :]]
    providers = await chat.client.request(ListProviders())
    if not words:
        _choose(chat, default=default)
    elif len(words) > 1 or words[0].startswith("custom:") or providers.named(words[0]):
        await _use(chat, p.Choice(words[0], " ".join(words[1:])), default=default)
    else:
        await _use(chat, p.Choice(model=words[0]), default=default)


async def reasoning(chat: Chat, argument: str) -> None:
    effort = argument.lower()
    if not effort:
        levels = [Option(level, level) for level in ("default", *EFFORTS)]
        chat.ask(Question("Reasoning effort", "", levels), partial(reasoning, chat))
    elif effort in ("show", "hide"):
        chat.tab.feed.unfold_all(effort == "show")
        chat.redraw()
    else:
        await chat.tab.send(p.Choose(p.Choice(reasoning=effort)))
        chat.flash(f"Reasoning effort: {effort}.")
