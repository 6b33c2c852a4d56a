"""A prompt as the model gets it: with its notes, and the files that it names."""

from collections.abc import Sequence
from pathlib import Path

from sessions.messages import Message, Route

from ..config.schema import Config
from ..policy.places import READERS
from ..protocol import Notice, Prompt
from ..tools.tool import Workspace
from . import attachments, folder_guides, named_files, notes, pin
from .custom_commands import Expansion
from .project_map import ProjectMap


def compose(
    prompt: Prompt,
    command: Expansion,
    seen: Sequence[Message],
    route: Route,
    config: Config,
    workspace: Workspace,
) -> tuple[Message, list[Notice]]:
    """The message, and what to tell the user about it. It reads the disk, so run it in a thread."""
    places, tools = workspace.places, config.agent.tools
    note, facts = notes.news(seen, notes.facts_now(places, route))
    may_list = tools is None or any(tool in READERS for tool in tools)
    needs_map = may_list and notes.last_facts(seen).get("folder") != notes.folder_fact(places)
    names = named_files.file_names(prompt.text) if named_files.wanted(config, places) else []
    project = ProjectMap(places) if needs_map or names else None

    def may_read(path: Path) -> bool:
        unwatched = named_files.wanted(config, places) and places.open_to_repository(path)
        return unwatched and workspace.gate.permissions.may_read(path)

    own, foreign = (command.text, "") if command.own else ("", command.text)
    attached = attachments.mentions(f"{prompt.text}\n{own}", workspace, foreign, may_read)
    notices = [Notice(problem, "warning") for problem in attached.problems]
    if project:
        found = named_files.find(names, places, project.paths if project.whole else [])
        if added := attached.add_unasked(found, seen, workspace):
            notices.append(Notice(f"Attached {', '.join(added)}."))
    # Besides the attached files, the last turn: its tools may have run outside our own loop.
    last_turn = next((at for at in reversed(range(len(seen))) if seen[at].role == "user"), 0)
    guide = folder_guides.note(
        [*seen, Message("user", seen=attached.seen)],
        last_turn,
        places,
        lambda problem: notices.append(Notice(problem, "warning")),
    )
    told = [
        note,
        project.note() if project and needs_map else "",
        guide and f"<system-note>{guide}</system-note>",
    ]
    private = pin.private_names(config.agent)
    told = [pin.scrub(text, private) for text in told]
    message = Message(
        "user",
        prompt.whole,
        # A prompt that was taken back has the images of its mentions already.
        images=(*prompt.images, *(i for i in attached.images if i not in prompt.images)),
        notes="\n".join(filter(None, (*told, *attached.notes, pin.scrub(command.note, private)))),
        facts=facts,
        seen=attached.seen or None,
    )
    return message, notices
