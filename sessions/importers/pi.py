"""A pi session file: a tree of entries whose last line is the current head."""

from typing import Any

from msgspec.structs import replace

from ..jsontext import Json, dig, dumps
from ..messages import Message, Route, Status, ToolCall
from ..record_json import seconds, split_parts
from ..records import Branch, Record
from ..store import Session


class Reader:
    def __init__(self) -> None:
        self._session = Session()
        self._entries: dict[str, tuple[str | None, Json, Message | None]] = {}
        self._last: str | None = None

    def add(self, line: Json) -> None:
        session = self._session
        session.updated_at = seconds(line.get("timestamp")) or session.updated_at
        if line.get("type") == "session":
            session.id, session.cwd = str(line["id"]), str(line.get("cwd") or "")
            session.created_at = session.updated_at
            return
        if line.get("type") == "session_info":
            session.title = str(line.get("name") or "")
        # The first format was a plain list, without ids.
        name, parent = str(line.get("id", len(self._entries))), line.get("parentId", self._last)
        if name in self._entries or (parent is not None and parent not in self._entries):
            raise ValueError(f"entry {name} repeats an id or has no parent before it")
        message = _message(line)
        self._entries[name] = (
            parent,
            line,
            message and replace(message, timestamp=session.updated_at),
        )
        self._last = name

    def record(self) -> Record:
        parents = {parent for parent, _, _ in self._entries.values()}
        tips = [self._last, *(name for name in self._entries if name not in parents)]
        positions: dict[str | None, int | None] = {None: None}
        branches: list[Branch] = []
        count = 0
        for tip in tips:
            names = self._line(tip)
            own = [name for name in names if name not in positions]
            position = positions[self._entries[own[0]][0]] if own else None
            branch = Branch(position, [])
            for name in own:
                _, line, message = self._entries[name]
                if message and message.role == "summary":
                    message = replace(message, keep=(0, self._kept(names, name, line)))
                if message:
                    branch.messages.append(message)
                    position, count = count, count + 1
                positions[name] = position
            branches.append(branch)
        for name in self._line(self._last):
            line = self._entries[name][1]
            source = line.get("message") or line
            if dig(source, "provider"):
                model = str(source.get("model") or source.get("modelId") or "")
                self._session.route = Route(str(source["provider"]), model, imported=True)
        return Record(self._session, branches[0].messages, [b for b in branches[1:] if b.messages])

    def _line(self, tip: str | None) -> list[str]:
        names = []
        while tip is not None:
            names.append(tip)
            tip = self._entries[tip][0]
        return names[::-1]

    def _kept(self, names: list[str], summary: str, line: Json) -> int:
        if (first := line.get("firstKeptEntryId")) not in names:
            return 0
        kept = (self._entries[name][2] for name in names[names.index(first) : names.index(summary)])
        return sum(1 for message in kept if message and message.role != "summary")


def _message(line: Json) -> Message | None:
    match line.get("type"):
        case "compaction":
            return Message("summary", str(line["summary"]))
        case "branch_summary":
            return Message("user", notes=f"Summary of an abandoned branch:\n{line['summary']}")
        case "message":
            data = line["message"]
        case _:
            return None
    content = data.get("content") or []
    parts: list[Any] = [content] if isinstance(content, str) else content
    kinds = [dig(part, "type") for part in parts]
    thoughts = [
        part["thinking"] for part, kind in zip(parts, kinds, strict=True) if kind == "thinking"
    ]
    calls = [part for part, kind in zip(parts, kinds, strict=True) if kind == "toolCall"]
    text, images = split_parts([p for p in parts if dig(p, "type") not in ("thinking", "toolCall")])
    match data["role"]:
        case "user":
            return Message("user", text, images=tuple(images))
        case "assistant" if text or thoughts or calls:
            return Message(
                "assistant",
                text,
                "\n".join(thoughts),
                tuple(ToolCall(str(c["id"]), str(c["name"]), dumps(c["arguments"])) for c in calls),
                status="interrupted"
                if data.get("stopReason") in ("aborted", "error")
                else "success",
            )
        case "toolResult":
            status: Status = "error" if data.get("isError") else "success"
            return Message("tool", text, tool_call_id=str(data["toolCallId"]), status=status)
        case "bashExecution" if not data.get("excludeFromContext"):
            return Message("user", f"!{data['command']}", notes=str(data.get("output") or ""))
    return None
