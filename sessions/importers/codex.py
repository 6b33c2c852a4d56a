"""A Codex rollout file: one session, as a log of items and events."""

from msgspec.structs import replace

from ..jsontext import Json, dig, dumps
from ..messages import Message, Route, ToolCall
from ..record_json import seconds, split_parts
from ..records import Record
from ..store import Session

# Codex sends these as user messages, though nobody typed them.
_INJECTED = (
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<turn_aborted>",
    "<skill>",
)


def _content(value: object) -> tuple[str, list[str]]:
    if isinstance(value, list):
        return split_parts(value)
    return value if isinstance(value, str) else dumps(value), []


class Reader:
    def __init__(self) -> None:
        self._session = Session()
        self._messages: list[Message] = []
        self._reasoning = ""

    def add(self, line: Json) -> None:
        session, payload = self._session, line.get("payload") or {}
        session.updated_at = seconds(line.get("timestamp")) or session.updated_at
        match line.get("type"):
            case "session_meta" if not session.route.imported:
                session.id, session.cwd = str(payload["id"]), str(payload.get("cwd") or "")
                session.created_at = session.updated_at
                session.route = Route(str(payload.get("model_provider") or ""), imported=True)
            case "turn_context":
                model, effort = str(payload.get("model") or ""), str(payload.get("effort") or "")
                session.route = replace(session.route, model=model, reasoning_effort=effort)
            case "compacted" if payload.get("message"):
                self._messages.append(Message("summary", str(payload["message"]), keep=(0, 0)))
            case "event_msg" if payload.get("type") == "thread_rolled_back":
                prompts = [at for at, m in enumerate(self._messages) if m.role == "user"]
                if undone := prompts[::-1][: payload["num_turns"]]:
                    del self._messages[undone[-1] :]
            case "response_item":
                self._item(payload, session.updated_at)

    def _item(self, item: Json, now: float) -> None:
        messages = self._messages
        match item.get("type"):
            case "reasoning":
                parts = [*(item.get("summary") or ()), *(item.get("content") or ())]
                self._reasoning += split_parts(parts)[0]
            case "message" if item["role"] == "user":
                text, images = _content(item["content"])
                if not text.lstrip().startswith(_INJECTED):
                    messages.append(Message("user", text, images=tuple(images), timestamp=now))
            case "message" if item["role"] == "assistant":
                self._reply(_content(item["content"])[0], now)
            case "function_call" | "custom_tool_call" | "local_shell_call":
                arguments = item.get("arguments") or dumps(
                    item.get("action") or {"input": item.get("input")}
                )
                call = ToolCall(
                    str(item["call_id"]), str(item.get("name", "shell")), str(arguments)
                )
                if not messages or messages[-1].role != "assistant":
                    self._reply("", now)
                messages[-1] = replace(messages[-1], tool_calls=(*messages[-1].tool_calls, call))
            case "function_call_output" | "custom_tool_call_output":
                text = _content(dig(item, "output", "content") or item["output"])[0]
                messages.append(
                    Message("tool", text, tool_call_id=str(item["call_id"]), timestamp=now)
                )

    def _reply(self, text: str, now: float) -> None:
        self._messages.append(Message("assistant", text, self._reasoning, timestamp=now))
        self._reasoning = ""

    def record(self) -> Record:
        return Record(self._session, self._messages)
