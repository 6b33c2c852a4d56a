"""Whether a file may be read or written."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..base.rules import Rule, literal
from . import sensitive
from .consent import Action, Consent
from .places import READERS, WRITERS, Places, pattern_of
from .ruling import ALLOW, OURS, PLANNING, Ruling, denied


class FileRules:
    def __init__(self, places: Places, consent: Consent) -> None:
        self._places, self._consent = places, consent

    def may_read(self, path: Path) -> bool:
        """Whether `read_file` would run without asking."""
        action = Action("read", str(path), path, "read_file")
        verdict = self.read(action).verdict
        return verdict == "allow" or (verdict == "ask" and self._consent.covers(action))

    def allow_rules(self, *tools: str) -> list[Rule]:
        granted = self._consent.rules.get(self._places.project, [])
        withdrawn = set(map(Rule.parse, tuple(self._consent.withdrawn)))
        configured = [rule for rule in self._places.allow if rule not in withdrawn]
        return [rule for rule in (*configured, *granted) if rule.covers(*tools)]

    def path_denial(self, path: Path, *tools: str) -> Ruling | None:
        if self._places.ours(path):
            return Ruling("deny", OURS)
        rule = self._places.denying(path, *tools)
        return denied(rule) if rule else None

    def path_allowed(self, path: Path, tools: Sequence[str], special: bool) -> bool:
        """A `special` file is allowed only by a rule that was plainly written for its kind."""
        return any(
            self._places.allowed_by(rule, path) and (not special or _means_it(rule))
            for rule in self.allow_rules(*tools)
        )

    def read(self, action: Action) -> Ruling:
        places, path = self._places, action.path
        if denial := self.path_denial(path, action.tool, "read_file"):
            return denial
        secret = places.credentials(path)
        if (places.readable(path) and not secret) or self.path_allowed(path, READERS, secret):
            return ALLOW
        rule = Rule("read_file", literal(os.path.realpath(path)))
        return Ruling("ask", self.credentials_warning(path) if secret else "", [rule])

    def write(self, action: Action) -> Ruling:
        places, path = self._places, action.path
        # An edit shows what the file holds, so what cannot be read cannot be edited.
        if denial := self.path_denial(path, *WRITERS, "read_file"):
            return denial
        if self._consent.mode == "plan":
            return PLANNING
        if self._consent.mode == "all":
            return ALLOW
        warning = ""
        if places.runs_by_itself(path):
            warning = self.self_running_warning(path)
        elif os.path.exists(path) and places.credentials(path):
            warning = self.credentials_warning(path)
        ordinary = places.is_project and places.inside(path) and not warning
        if ordinary and self._consent.mode != "ask":
            return ALLOW
        if self.path_allowed(path, WRITERS, bool(warning)):
            return ALLOW
        rule = Rule("write_file", "*" if ordinary else literal(os.path.realpath(path)))
        return Ruling("ask", warning, [rule])

    def credentials_warning(self, path: Path) -> str:
        return f"{self._places.shown(path)} looks like it holds credentials."

    def self_running_warning(self, path: Path) -> str:
        return f"{self._places.shown(path)} can run by itself, as hooks and start-up files do."


def _means_it(rule: Rule) -> bool:
    name = f"/{pattern_of(rule)}"
    return (
        rule.exact
        or sensitive.named_like_credentials(name)
        or sensitive.named_like_self_running(name)
    )
