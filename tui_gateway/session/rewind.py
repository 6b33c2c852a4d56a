"""Taking back turns and their file changes, telling what could not be, and redoing them."""

import asyncio
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from sessions.checkpoints import Edit, Journal, Step, Undo, entry_of
from sessions.errors import HermesError, InputError
from sessions.messages import call_for, kind_of
from sessions.text import counted

from ..config.secrets import Secrets
from ..executors.conversation import system_note
from ..executors.toolbox import UNWATCHED
from ..protocol import BranchChanged, Emit, Notice, Rewind, TextReturned
from ..tools import registry
from .history import History
from .undo import disk
from .undo.diffs import shown
from .undo.restore import Restoration

_NAMED = 20


def position_to_retry(history: History) -> int:
    if not (prompts := history.prompts()):
        raise InputError("There is no prompt to retry.")
    prompt, *after = history.messages[prompts[-1] :]
    calls = after[0].tool_calls if after else ()
    if prompt.content.startswith(("!", "/")) and calls and calls[0].id.startswith("user_"):
        raise InputError(
            "The last turn was your own command, not a prompt. To run it again, enter it again."
        )
    return prompts[-1]


def _journal(history: History) -> Journal:
    return Journal(history.store.quick, history.session.id)


def _listed(items: Iterable[str], joint: str = ", ") -> str:
    names = list(dict.fromkeys(items))
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return joint.join(names[:_NAMED]) + more


def _names(edits: Iterable[Edit], cwd: Path) -> str:
    return _listed(shown(edit.path, cwd) for edit in edits)


def _unrecorded_calls(history: History, start: int, steps: dict[str, Step]) -> list[str]:
    """The commands of turns without snapshots: the user's own, imported ones and old ones."""
    messages, ran = history.messages, []
    watched = {entry_of(name) for name, step in steps.items() if step.watched}
    for first, end in pairwise([*(at for at in history.prompts() if at >= start), len(messages)]):
        for at in range(first, end) if watched.isdisjoint(history.ids[first:end]) else ():
            if messages[at].role == "tool" and messages[at].status != "blocked":
                ran += [call_for(messages, at).name, *(s.split()[0] for s in messages[at].steps)]
    names = [name for name in ran if kind_of(name, registry.kind(name)) not in UNWATCHED]
    calls = f"{counted(len(names), 'call')} to {_listed(sorted(names))}"
    return [f"whatever {calls} changed"] if names else []


def _report(done: Restoration, left_out: Sequence[str], verb: str) -> Notice:
    groups = {
        verb: [edit for edit in done.edits if edit.after.digest],
        "Deleted": [edit for edit in done.edits if not edit.after.digest],
    }
    said = [f"{did} {_names(edits, done.cwd)}." for did, edits in groups.items() if edits]
    lines = [" ".join(said) or "No file was restored."]
    if done.skipped:
        lines.append(f"Left as it is: {_listed(done.skipped, '; ')}.")
    if left_out:
        lines.append(f"Not covered: {_listed(left_out, '; ')}.")
    return Notice(done.secrets.redact(" ".join(lines)), "warning" if lines[1:] else "info")


def _note(command: Rewind, done: Restoration, steps: dict[str, Step]) -> str:
    """What the model needs to know, where the files and its conversation no longer agree."""
    if not command.conversation:
        names = _names(done.edits, done.cwd)
        return names and f"The user undid your changes to {names}. Read them before you edit them."
    gone = set(done.taken_back)
    kept = (e for name, step in steps.items() for e in step.edits if (name, e.path) not in gone)
    names = _names(kept, done.cwd)
    return names and f"The user took back some turns, but changes made in them remain in {names}."


async def rewind(
    history: History,
    command: Rewind,
    secrets: Secrets,
    cwd: Path,
    emit: Emit,
    *,
    retry: bool = False,
) -> None:
    """For a `retry` the prompt stays, and nothing is said unless files were involved."""
    await history.load()
    if (position := command.position) not in history.prompts():
        raise InputError("There is no prompt there to take back.")
    length = position + retry if command.conversation else len(history.messages)
    head, prompt, journal = (
        await history.entry_before(length),
        history.messages[position],
        _journal(history),
    )
    steps = await history.store.read(lambda store: journal.steps(store, history.ids[position:]))
    done, file = Restoration(cwd, secrets), journal.new_file(None)

    def record() -> None:
        edits = [disk.sealed(edit, secrets.seal) for edit in done.edits]
        note = secrets.redact(_note(command, done, steps))
        if done.taken_back or command.conversation:
            journal.write(file, Undo(edits, done.taken_back, history.ids[-1], head, length, note))

    def restore() -> None:
        done.plan(steps if command.files else {})
        record()  # First, so that whatever is overwritten can be had again.
        planned = len(done.edits)
        done.apply()
        if len(done.edits) < planned:
            file.unlink()
            record()

    try:
        await asyncio.to_thread(restore)
    except OSError as error:
        raise HermesError(f"The undo could not be recorded, so it stopped: {error}") from None
    left_out = [text for step in steps.values() for text in step.left_out]
    report = _report(done, left_out + _unrecorded_calls(history, position, steps), "Restored")
    if command.conversation:
        await history.move(head)
        emit(BranchChanged(*history.tail()))
        if not retry:
            emit(TextReturned(prompt.content, prompt.images))
    if command.files and (not retry or done.edits or report.level == "warning"):
        watched = any(step.watched for step in steps.values())
        scope = " Commands are covered only in the project, and not in ignored files." * watched
        emit(Notice(report.text + scope, report.level))


async def redo(history: History, secrets: Secrets, cwd: Path, emit: Emit) -> None:
    await history.load()
    if not (undos := await asyncio.to_thread(_journal(history).undos)):
        raise InputError("There is nothing to redo.")
    file, undo = undos.popitem()
    moved = undo.head_before != undo.head_after
    if moved and await history.entry_before(len(history.messages)) != undo.head_after:
        raise InputError(
            "There is nothing to redo: the conversation has gone on. /tree has the earlier turns."
        )
    done = Restoration(cwd, secrets)
    await asyncio.to_thread(done.plan, {file.name: Step(edits=undo.edits)})
    planned = len(done.edits)
    await asyncio.to_thread(done.apply)
    if len(done.edits) < planned:  # The record may hold the only copy.
        raise HermesError(f"{_report(done, (), 'Redid').text} Mend that, and /redo again.")
    if moved:
        await history.move(undo.head_before)
        emit(BranchChanged(*history.tail()))
    await asyncio.to_thread(file.unlink)
    emit(_report(done, (), "Redid the changes to") if undo.edits else Notice("Redid the turns."))


async def untold(history: History) -> str:
    """The notes of undos that the model has yet to see on this branch."""
    journal, notes = _journal(history), list[str]()
    if not journal.folder.exists():
        return ""
    length = len(history.messages)
    for undo in reversed((await asyncio.to_thread(journal.undos)).values()):
        length = min(length, undo.length)
        since = history.messages[length:]
        if undo.note and not any(undo.note in message.sent_text for message in since):
            notes.insert(0, undo.note)
    return system_note(" ".join(dict.fromkeys(notes))).content if notes else ""
