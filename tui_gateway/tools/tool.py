"""What a tool is, and what it is given to work with."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, Generic, TypeVar

import msgspec
from msgspec import Meta, Struct

from sessions.jsontext import Json, dig
from sessions.messages import Message, ToolKind, open_calls
from sessions.text import one_line

from ..base.children import Children
from ..config.secrets import Secrets
from ..policy.consent import Action
from ..policy.gate import Gate
from ..policy.places import Places
from .aliases import tool_named
from .definitions import Definition
from .mcp.connection import Connection
from .output import Capture, ToolError
from .session_tools import SessionTools

MAX_RESULT_CHARS = 24_000


class Workspace(Struct):
    """What all the calls of a run share."""

    gate: Gate
    secrets: Secrets
    children: Children
    output_folder: Path
    skills: Mapping[str, Definition]
    servers: Sequence[Connection]
    checkpoint: Callable[[Path, bytes | None, bytes | None], Awaitable[None]]
    delegate: Callable[[str, Callable[[str], None], Definition | None], Awaitable[str]]
    session: SessionTools
    cap: int = MAX_RESULT_CHARS

    @property
    def places(self) -> Places:
        return self.gate.places

    def capture(self) -> Capture:
        return Capture(self.cap, self.output_folder, self.secrets)


class Call(Struct):
    """One call while it runs. What a tool sets here goes into its result."""

    workspace: Workspace
    messages: Sequence[Message]
    """The conversation that it was made in."""
    output: Capture
    on_output: Callable[[str], None]
    on_step: Callable[[str], None]
    diff: str = ""
    images: tuple[str, ...] = ()
    seen: dict[str, str] | None = None
    previewed: list[bytes | None] = []
    """The files as they were when the user was shown the change, if they were."""

    def id_as(self, tool: str) -> str:
        """Its id, given that it is a call to `tool`, and that such calls run one at a time."""
        return next((c.id for c in open_calls(self.messages) if tool_named(c.name, [tool])), "")


RelativePath = Annotated[str, Meta(description="Relative path")]


class Arguments(Struct, frozen=True, forbid_unknown_fields=True):
    pass


A = TypeVar("A", bound=Arguments)


class Tool(Struct, Generic[A], frozen=True, kw_only=True):
    name: str
    description: str
    """Every byte of it is paid for in every request."""
    arguments: type[A]
    unlisted: Mapping[str, type[A]] = {}
    """Other forms of the arguments, understood but not offered, by the name that marks each."""
    action: Callable[[A, Places], Action]
    """What it asks the gate."""
    run: Callable[[A, Call], Awaitable[None]]
    preview: Callable[[A, Call], str] | None = None
    """The diff that the user is asked to approve. It runs in a thread."""
    kind: ToolKind = "other"
    """How a front end sums a call up: a read or a search takes one line."""
    parallel: bool = False
    order: int = 100
    """Its place in the list that the model sees."""

    def schema(self) -> Json:
        whole = _schema_of(self.arguments)
        parameters = {
            "type": "object",
            "properties": {name: _plain(field) for name, field in whole["properties"].items()},
            "required": whole["required"],
        }
        return {"name": self.name, "description": self.description, "parameters": parameters}

    @property
    def argument_names(self) -> tuple[str, ...]:
        return (*self.arguments.__struct_fields__, *self.unlisted)

    def parse(self, raw: Json) -> A:
        form = next((form for name, form in self.unlisted.items() if name in raw), self.arguments)
        refuse_unknown(self.name, raw, form.__struct_fields__)
        try:
            return msgspec.convert(raw, form, strict=False)
        except msgspec.ValidationError as error:
            raise ToolError(f"Not run: bad arguments: {error}. {usage(self.schema())}") from None


def usage(tool: Json) -> str:
    """How to call the tool that has this schema."""
    parameters = tool.get("parameters") or {}
    required = parameters.get("required") or ()
    listed = [
        f"{name} ({dig(field, 'type') or 'any'}{'' if name in required else ', optional'})"
        for name, field in (parameters.get("properties") or {}).items()
    ]
    return f"{tool['name']} takes: {', '.join(listed) or 'no arguments'}."


@cache
def _schema_of(arguments: type[Arguments]) -> Json:
    schema: Json = msgspec.json.schema(arguments)["$defs"][arguments.__name__]
    return schema


def _plain(field: Json) -> Json:
    """Only the type and description: chat templates stumble over `anyOf`, and the rest costs tokens."""
    kind = next(one for one in field.get("anyOf", [field]) if one.get("type") != "null")
    return {key: kind[key] for key in ("type", "items", "enum", "description") if key in kind}


def no_such_tool(name: str, offered: Collection[str]) -> str:
    other = " For anything else, call shell with a `command`." if "shell" in offered else ""
    return f"there is no tool {one_line(name, 64)!r}. The tools are: {', '.join(offered)}.{other}"


def refuse_unknown(tool: str, raw: Json, known: Sequence[str]) -> None:
    if unknown := [name for name in raw if name not in known]:
        takes = ", ".join(known) or "none"
        raise ToolError(f"Not run: {tool} has no argument {unknown[0]!r}. It takes: {takes}.")
