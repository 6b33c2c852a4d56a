"""The one gate for every tool and every executor: policy first, then approval."""

import asyncio
import glob
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from sessions.errors import HermesError
from sessions.jsontext import Json
from sessions.messages import Message, Route

from ..children import Children
from ..config.schema import Approve, Config, Phase
from ..protocol import Answer
from ..secrets import Secrets
from . import commands, hooks
from .places import READERS, Places
from .rules import Rule, literal, wildcard

_MOST_FOLDERS = 32
_WRITERS = ("write_file", "edit_file")


class DeniedError(HermesError):
    def __init__(self, reason: str, phase: Phase = "tool") -> None:
        super().__init__(reason)
        self.phase = phase


class Action(Struct, frozen=True):
    """What a call would do. `free` ones need no approval: they act only through other calls."""

    tool: str
    kind: Literal["read", "write", "shell", "other", "free"]
    subject: str
    arguments: Json
    path: Path = Path()
    call_id: str = ""
    sandboxable: bool = True


class Consent(Struct):
    """What the user has agreed to in this session. It outlives a run, but not the process."""

    mode: Approve
    ask: Callable[[Action, str, tuple[str, ...]], Awaitable[Answer]] | None
    """None when there is no one to ask."""
    save: Callable[[Path, Sequence[str]], None]
    rules: list[Rule] = []
    verbatim: set[tuple[str, str]] = set()


class Gate:
    def __init__(
        self,
        config: Config,
        places: Places,
        consent: Consent,
        secrets: Secrets,
        children: Children,
        hook_folder: Path,
    ) -> None:
        self.places, self.consent = places, consent
        self._hooks, self._hook_folder = config.hooks, hook_folder
        self._secrets, self._children = secrets, children
        self._asking = asyncio.Lock()

    def _text_rules(self, name: str) -> list[Rule]:
        return [rule for rule in self.places.deny if rule.tool == name]

    @property
    def holds_responses(self) -> bool:
        hooked = any(hook.phase == "response" for hook in self._hooks)
        return hooked or bool(self._text_rules("model_response"))

    async def _hook(self, phase: Phase, payload: Callable[[], Json]) -> str:
        for hook in self._hooks:
            if hook.phase == phase:
                data = {"phase": phase, "cwd": str(self.places.cwd), **payload()}
                env = self._secrets.child_env
                if why := await hooks.objection(hook, data, self._children, self._hook_folder, env):
                    return self._secrets.redact(why)
        return ""

    async def _check_text(
        self, phase: Phase, route: Route, messages: Sequence[Message], system: str
    ) -> None:
        def payload() -> Json:
            from sessions.record_json import message_to_json

            about = {"provider": route.provider, "model": route.model, "base_url": route.base_url}
            listed = list(map(message_to_json, messages))
            if phase == "response":
                return {**about, "message": listed[0]}
            return {**about, "system": system, "messages": listed}

        for rule in self._text_rules(f"model_{phase}"):
            texts = [system, *(m.sent_text for m in messages), *(m.reasoning for m in messages)]
            texts += (call.arguments for message in messages for call in message.tool_calls)
            if any(wildcard(rule.pattern, text) for text in texts):
                raise DeniedError(f"Model {phase} denied by policy: the rule {rule}.", phase)
        if why := await self._hook(phase, payload):
            raise DeniedError(f"Model {phase} denied by policy: {why}", phase)

    async def check_request(self, route: Route, system: str, messages: Sequence[Message]) -> None:
        await self._check_text("request", route, messages, system)

    async def check_response(self, route: Route, reply: Message) -> None:
        await self._check_text("response", route, [reply], "")

    async def admit(self, action: Action, preview: Callable[[], str] = str) -> None:
        """Raises DeniedError. `preview` makes the diff, and is called only to ask the user."""
        if action.kind in ("read", "write") and self.places.ours(action.path):
            raise DeniedError(
                "Denied: hermes-tui's own config, credentials and store are off limits."
            )
        if rule := next((rule for rule in self.places.deny if self._denies(rule, action)), None):
            raise DeniedError(f"Denied by policy: the rule {rule}.")
        if why := await self._hook(
            "tool", lambda: {"tool": action.tool, "arguments": action.arguments}
        ):
            raise DeniedError(f"Denied by policy: {why}")
        if self._allowed(action):
            return
        async with self._asking:  # One question at a time, and its answer may settle the next.
            if not self._allowed(action):
                await self._ask(action, preview())

    def _denies(self, rule: Rule, action: Action) -> bool:
        match action.kind:
            case "read":
                return rule.covers(action.tool, "read_file") and self.places.denied_by(
                    rule, action.path
                )
            case (
                "write"
            ):  # An edit shows what the file holds, so what cannot be read cannot be edited.
                return rule.covers(*_WRITERS, "read_file") and self.places.denied_by(
                    rule, action.path
                )
            case "shell":
                return rule.covers("shell") and commands.denies(rule, action.subject)
        return rule.covers(action.tool) and wildcard(rule.pattern, action.subject)

    def _allowed(self, action: Action) -> bool:
        mode, places, path = self.consent.mode, self.places, action.path
        if mode == "all" or action.kind == "free" or self._key(action) in self.consent.verbatim:
            return True
        rules = [*places.allow, *self.consent.rules]
        match action.kind:
            case "read":
                matching = (rule for rule in rules if rule.covers(*READERS))
                return places.readable(path) or any(places.allowed_by(r, path) for r in matching)
            case "write":
                if mode != "ask" and places.editable(path):
                    return True
                in_git = places.inside(path) and not places.editable(path)
                matching = (
                    r for r in rules if r.covers(*_WRITERS) and (not in_git or ".git" in r.pattern)
                )
                return any(places.allowed_by(rule, path) for rule in matching)
            case "shell":
                if mode == "sandbox" and action.sandboxable:
                    return True
                rules = [rule for rule in rules if rule.covers("shell")]
                parts = commands.understood(action.subject) if rules else None
                if parts is None or not all(
                    any(commands.allows(rule, words) for rule in rules) for words in parts
                ):
                    return False
                return not self._reaches_hidden(parts, [rule for rule in rules if rule.exact])
        return any(r.covers(action.tool) and wildcard(r.pattern, action.subject) for r in rules)

    def _reaches_hidden(self, parts: list[commands.Words], exact: list[Rule]) -> bool:
        """`cat *` being allowed is no licence to read what a rule hides."""
        folders = [self.places.cwd]  # Any `cd` may or may not have taken effect.
        for part in parts:
            program, *words = part
            names = [word.rpartition("=")[2] if word.startswith("-") else word for word in words]
            paths = [
                folder / found
                for folder in folders
                for name in map(os.path.expanduser, names or ["~"])
                for found in {*glob.glob(name, root_dir=folder), name}
                if os.path.lexists(folder / found)
            ]
            if any(map(self.places.hidden, paths)) or len(folders) > _MOST_FOLDERS:
                return True
            # Which word is the pattern is not known, so the working folder always counts.
            deep = commands.reads_folders(part) and not any(commands.allows(r, part) for r in exact)
            if deep and self.places.hides_below([*folders, *filter(Path.is_dir, paths)]):
                return True
            folders += paths if program in ("cd", "pushd") else ()
        return False

    def _key(self, action: Action) -> tuple[str, str]:
        real = action.kind in ("read", "write")
        return action.kind if real else action.tool, os.path.realpath(
            action.path
        ) if real else action.subject

    def _rules_for(self, action: Action) -> list[Rule]:
        """What saying yes for longer than once would allow."""
        real = literal(os.path.realpath(action.path))
        match action.kind:
            case "read":
                return [Rule("read_file", real)]
            case "write":
                return [Rule("write_file", "*" if self.places.editable(action.path) else real)]
            case "shell":
                return list(map(commands.rule_for, commands.understood(action.subject) or ()))
        return [Rule(action.tool.lower())]

    async def _ask(self, action: Action, diff: str) -> None:
        consent, rules = self.consent, self._rules_for(action)
        if consent.ask is None:
            raise DeniedError(
                "Refused: this call needs the user's approval, and no one is there to ask. "
                "The user can allow it with --approve or an allow rule."
            )
        answer = await consent.ask(action, diff, tuple(map(str, rules)))
        if answer.verdict == "deny":
            raise DeniedError(f"Denied by the user. {answer.reason}".strip())
        if answer.verdict != "once":
            consent.rules += rules
            consent.verbatim.add(self._key(action))
        if answer.verdict == "project" and rules:
            consent.save(self.places.project, list(map(str, rules)))
