"""Telling the model of the approval mode, in a note, so that the pin holds still."""

from collections.abc import Sequence

from msgspec.structs import replace

from sessions.messages import Message

from ..protocol import Approve

_ENTERING = {
    "plan": (
        "Plan mode is on: you can read, search and run commands that only look, but change "
        "nothing. Look at what you need, then answer with a step-by-step plan for the user to "
        "accept."
    ),
    "sandbox": (
        "Commands now run in a sandbox: no network, no home folder, and only the project (not "
        ".git) and /tmp can be written. They share /tmp and localhost. Run what needs more, such "
        "as git commit or pip install, in a call of its own: the user is asked to let it outside."
    ),
}
_LEAVING = {
    "plan": "Plan mode is off: you can make changes now.",
    "sandbox": "Commands no longer run in a sandbox.",
}


def _last_told(seen: Sequence[Message]) -> str:
    """The mode that the model believes it is in, or "" for an ordinary one."""
    for notes in (m.notes for m in reversed(seen) if m.notes and m.role == "user"):
        if entered := [mode for mode, text in _ENTERING.items() if text in notes]:
            return entered[0]
        if any(text in notes for text in _LEAVING.values()):
            break
    return ""


def with_note(prompt: Message, seen: Sequence[Message], mode: Approve) -> Message:
    before = _last_told(seen)
    news = " ".join(filter(None, (_LEAVING.get(before), _ENTERING.get(mode))))
    if before == mode or not news:
        return prompt
    return replace(prompt, notes=f"{prompt.notes}\n<system-note>{news}</system-note>".lstrip())
