"""Whether a shell command may run."""

import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from ..base.rules import Rule, literal, wildcard
from . import commands, looks, outside, prefixes, sensitive
from .command_patterns import allows, denying, risky
from .consent import Action, Consent
from .file_rules import FileRules
from .places import WRITERS, Places
from .reach import Reach, reach
from .repository import Repository
from .ruling import ALLOW, OURS, PLANNING, Ruling, denied
from .sight import DoubtError
from .steps import Step, follow
from .survey import survey

COMMITS_OUTSIDE = ("git add and git commit outside the sandbox",)
"""A session's grant, as its key and as it is listed."""
_FILLERS = ("echo", "true")
"""They look at nothing, and pass only beside a command that does pass."""


def only_commits(command: str) -> bool:
    """Whether all that the sandbox is known to block in it is staging and committing."""
    parts = commands.understood(command) or []
    commits = [part.words[:2] in prefixes.COMMITTING for part in parts]
    return any(commits) and all(part.words[0] in ("git", "cd") for part in parts)


class CommandRules:
    def __init__(
        self, places: Places, consent: Consent, files: FileRules, env: Mapping[str, str]
    ) -> None:
        self._places, self._consent, self._files, self._env = places, consent, files, env

    def judge(self, action: Action) -> Ruling:
        places, command, mode = self._places, action.subject, self._consent.mode
        if rule := denying([rule for rule in places.deny if rule.covers("shell")], command):
            return denied(rule)
        sandboxed = mode == "sandbox" and action.sandboxable and not action.outside
        reached = reach(command, action.path)
        if denial := self._reach_denial(reached, sandboxed):
            return denial
        if mode == "all" and not places.hiding:
            return ALLOW
        # No mask hides what is in git's history, so that is looked into in every mode.
        only = "git" if sandboxed or mode == "all" else ""
        steps = follow(commands.understood(command) or [], action.path, places, self._env, only)
        from_git = [path for step in steps if step.part.words[0] == "git" for path in _read(step)]
        for path in from_git if places.hiding else ():
            if denial := self._files.path_denial(path, "read_file"):
                return Ruling("deny", f"{denial.reason} Git would show it. Name other paths.")
        if mode == "all":
            return ALLOW
        if action.outside and mode != "plan":
            return self._outside(action, steps, reached)
        doubts = list(map(self._doubt, steps))
        pending = [step for step, doubt in zip(steps, doubts, strict=True) if doubt is not None]
        if not pending and any(step.part.words[0] not in _FILLERS for step in steps):
            return ALLOW
        reached.named += from_git
        warning = self._reach_warning(reached, sandboxed)
        reason = warning or next(filter(None, doubts), "")
        if mode == "plan":
            looking = pending and all(step.sights is not None for step in steps)
            return Ruling("ask", reason) if looking else PLANNING
        if sandboxed and not warning:
            return ALLOW
        if not steps:
            return Ruling("ask", reason)
        return self._by_rules(action, pending or steps, reached, warning, reason)

    def _by_rules(
        self, action: Action, steps: list[Step], reached: Reach, warning: str, reason: str
    ) -> Ruling:
        rules, whole = self._files.allow_rules("shell"), self._as_from_root(action)
        if any(rule.exact and wildcard(rule.pattern, whole) for rule in rules):
            return ALLOW
        itself = Ruling("ask", reason, [Rule("shell", literal(whole))])
        if reached.unsure or not self._places.inside(action.path):
            return itself
        rules = [rule for rule in rules if rule.exact or not warning]
        steps = [step for step in steps if not any(self._allows(r, step, reached) for r in rules)]
        if not steps:
            return ALLOW
        wider = [prefixes.offered(step.part.words) for step in steps]
        if warning or not all(wider) or not self._places.is_project:
            return itself
        return Ruling("ask", reason, [Rule("shell", one) for some in wider for one in some])

    def _allows(self, rule: Rule, step: Step, reached: Reach) -> bool:
        if not allows(rule, step.part):
            return False
        if not rule.exact:
            return True
        # A rule that spells a command out was meant for this project, and names its files.
        places = self._places
        if prefixes.is_destructive(step.part.words) and step.sights is None:
            return step.folders in ([places.project], [places.cwd])
        return all(map(places.inside, step.folders or reached.folders))

    def _doubt(self, step: Step) -> str | None:
        """None if it only looks, at nothing but what `read_file` would show unasked. Otherwise
        what there is to tell the user, if anything."""
        places, files = self._places, self._files
        if step.sights is None or not all(map(places.readable, step.folders)):
            return ""
        for path in _read(step):
            if not files.may_read(path):
                return files.credentials_warning(path) if places.credentials(path) else ""
        for sight in step.sights:
            for path in sight.listed:
                # No file has this name, so it is hidden only where a rule hides every entry.
                if places.hidden(path) or (os.path.isdir(path) and places.hidden(path / "\1")):
                    return f"It would list {places.shown(path)}, which is hidden."
                if not (places.readable(path) or files.may_read(path)):
                    return ""
        return next((sight.doubt for sight in step.sights if sight.doubt), None)

    def _outside(self, action: Action, steps: list[Step], reached: Reach) -> Ruling:
        """No allow rule lets a command out, as it was written with the sandbox around it."""
        warning = self._reach_warning(reached, sandboxed=False)
        reason = "It would run outside the sandbox, with your network, files and variables."
        if not outside.known_to_be_blocked(action.subject):
            reason = f"It has failed, likely because of the sandbox. {reason}"
        if only_commits(action.subject):
            agreed = COMMITS_OUTSIDE in self._consent.verbatim
            if agreed and not warning and self._commits_plainly(steps, reached):
                return ALLOW
            reason += " A yes for the session also lets later git add and git commit out."
        return Ruling("ask", f"{reason} {warning}".strip())

    def _commits_plainly(self, steps: list[Step], reached: Reach) -> bool:
        """Whether git would run nothing that a sandboxed command could have written."""
        places = self._places
        for step in steps:
            commits = step.part.words[:2] in prefixes.COMMITTING and step.folders
            if not (commits or self._doubt(step) is None) or risky(step.part.words):
                return False
        if reached.unsure or not all(map(places.inside, (*reached.folders, *reached.named))):
            return False
        repositories = [p for _, p in survey(places.project, places) if p.name.lower() == ".git"]
        try:
            for folder in {folder for step in steps for folder in step.folders}:
                if looks.is_replaced("git", folder, places, self._env):
                    return False
                (repository := Repository(folder, places, self._env)).check()
                if any(hook.suffix != ".sample" for hook in repository.hooks.glob("*")):
                    return False
        except DoubtError:
            return False
        return repositories == [places.project / ".git"]

    def _as_from_root(self, action: Action) -> str:
        """The command as one would type it in the project's root. A yes is for all of that, as a
        part alone, or in another folder, does something else."""
        folder, project = Path(os.path.realpath(action.path)), self._places.project
        if folder == project:
            return action.subject.strip()
        name = folder.relative_to(project) if folder.is_relative_to(project) else folder
        return f"cd {shlex.quote(str(name))} && {action.subject.strip()}"

    def _reach_denial(self, reached: Reach, sandboxed: bool) -> Ruling | None:
        for path in (*reached.folders[:1], *reached.named):
            if denial := self._files.path_denial(path, "read_file"):
                return denial
        for path in reached.written:
            if denial := self._files.path_denial(path, *WRITERS, "read_file"):
                return denial
        if sandboxed:  # What is hidden is masked there.
            return None
        for tree in reached.trees:
            if any(p.exists() and p.is_relative_to(tree.resolve()) for p in self._places.private):
                return Ruling("deny", OURS)
            for finding, path in survey(tree, self._places) if self._places.hiding else ():
                if finding == "hidden" and (
                    denial := self._files.path_denial(path / "*", "read_file")
                ):
                    advice = "The command would read it with its folder. The grep tool skips it."
                    return Ruling("deny", f"{denial.reason} {advice}")
        return None

    def _reach_warning(self, reached: Reach, sandboxed: bool) -> str:
        places = self._places
        for path in reached.named:
            if places.credentials(path) and not self._files.may_read(path):
                return self._files.credentials_warning(path)
        if sandboxed:  # The rest is masked or read-only there, if it exists.
            written = [path for path in reached.written if not os.path.lexists(path)]
            new = [path for path in written if sensitive.named_like_self_running(str(path))]
            return self._files.self_running_warning(new[0]) if new else ""
        for path in reached.written:
            if places.runs_by_itself(path) and not self._files.path_allowed(path, WRITERS, True):
                return self._files.self_running_warning(path)
        for tree in reached.trees:
            for finding, path in survey(tree, places):
                if finding == "credentials" and not self._files.may_read(path):
                    return self._files.credentials_warning(path)
        return ""


def _read(step: Step) -> Iterator[Path]:
    return (path for sight in step.sights or () for path in sight.read)
