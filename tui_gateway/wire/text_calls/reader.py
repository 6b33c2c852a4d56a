"""One reply's calls, from the text as it streams to the message that is stored."""

from collections.abc import Callable, Collection
from contextlib import suppress

from msgspec.structs import replace

from sessions.jsontext import Json, as_object, dig, dumps
from sessions.messages import Message, ToolCall

from ..reply import new_call_id
from ..request import Request
from ..think import split_unopened
from .bodies import Untyped, Written
from .finder import Found, find
from .literals import UnreadableError, read_value
from .screen import Screen

_LONG_CALL_CHARS = 6000
_TYPES = {
    bool: {"boolean"},
    int: {"integer", "number"},
    float: {"number"},
    list: {"array"},
    dict: {"object"},
    type(None): {"null"},
}


class TextCalls:
    """Stands between a reply and `on_delta`. What is kept from that goes to `on_held`.

    `tool_named` finds the offered tool that a name means.
    """

    def __init__(
        self,
        request: Request,
        on_delta: Callable[[str, str], None],
        tool_named: Callable[[str, Collection[str]], str | None],
        on_held: Callable[[str, str], None] = lambda _text, _reasoning: None,
    ) -> None:
        self._on_held = on_held
        self._request, self._on_delta, self._tool_named = request, on_delta, tool_named
        self._schemas = {tool["name"]: tool.get("parameters") for tool in request.tools}
        self._text, self._reasoning = Screen(), Screen()
        self._answering = False
        self.notice = ""
        """For the user, if the reply ends with a call that stays text."""

    def delta(self, text: str, reasoning: str) -> None:
        if reasoning and not self._answering:
            piece, reasoning = reasoning, self._reasoning.feed(reasoning)
            if not reasoning:
                self._on_held("", piece)
        if text:
            piece, text = text, self._text.feed(text)
            if not text:
                self._on_held(piece, "")
            if not self._answering and text.strip():  # So any call in the reasoning was a draft.
                self._answering = True
                reasoning += "".join(self._reasoning.held)
                self._reasoning.held = []
        if text or reasoning:
            self._on_delta(text, reasoning)

    @property
    def holding(self) -> bool:
        return bool(self._text.held or self._reasoning.held)

    def shown(self) -> tuple[str, str]:
        return "".join(self._text.shown), "".join(self._reasoning.shown)

    def in_long_call(self) -> bool:
        screens = (self._text, self._reasoning)
        return any(self._find(screen)[0].unfinished > _LONG_CALL_CHARS for screen in screens)

    def read(self, message: Message) -> tuple[Message, str, str]:
        """`message` with its calls as real ones, and the text and reasoning still to be shown."""
        found, text = self._find(self._text)
        self.notice = found.notice
        if text != "".join(self._text.held):
            content, thought = (found.text, "") if message.reasoning else split_unopened(found.text)
            reasoning = message.reasoning if self._reasoning.shown else thought or message.reasoning
            message = replace(message, content=content.strip(), reasoning=reasoning)
            text = text.rstrip()
        reasoning = "".join(self._reasoning.held)
        answered = found.calls or message.tool_calls or message.content.strip()
        if reasoning and not answered and message.status != "truncated":
            found, reasoning = self._find(self._reasoning, thinking=True)
            message = replace(message, reasoning=found.text)
        if found.guess:  # As text, it would be sent back as if the result had said so.
            reasoning += found.guess
            message = replace(message, reasoning=message.reasoning + found.guess)
        # Some servers give a call both ways.
        given = [(self._tool(c.name), as_object(c.arguments)) for c in message.tool_calls]
        calls = (self._as_call(written) for written in found.calls)
        new = [c for c in calls if (self._tool(c.name), as_object(c.arguments)) not in given]
        return replace(message, tool_calls=(*message.tool_calls, *new)), text, reasoning

    def _find(self, screen: Screen, *, thinking: bool = False) -> tuple[Found, str]:
        request, shown = self._request, "".join(screen.shown)
        others = (message for message in request.messages if message.role != "assistant")
        sources = [request.system, *(message.sent_text for message in others)]
        whole = shown + "".join(screen.held)
        found = find(
            whole, len(shown), self._is_tool, sources, thinking=thinking, prompted=request.prompted
        )
        return found, found.text[len(shown) :]

    def _tool(self, name: str) -> str | None:
        names = (name, name.removeprefix("functions."))
        return next(filter(None, (self._tool_named(one, self._schemas) for one in names)), None)

    def _is_tool(self, name: str, bare: bool) -> bool:
        """A model that was asked to write calls in tags is told when it has a name wrong."""
        return bool(self._tool(name)) or (self._request.prompted and not bare)

    def _as_call(self, written: Written) -> ToolCall:
        name, arguments = written.name.removeprefix("functions."), written.arguments
        if not isinstance(arguments, str):
            schemas = dig(self._schemas.get(self._tool(name)), "properties")
            arguments = dumps({k: _typed(v, dig(schemas, k)) for k, v in arguments.items()})
        return ToolCall(new_call_id(), name, arguments)


def _typed(value: object, schema: Json | None) -> object:
    if not isinstance(value, Untyped):
        return value
    if allowed := _types(schema) - {"string"}:
        with suppress(UnreadableError):
            read, end = read_value(value.text, 0)
            if not value.text[end:].strip() and allowed & _TYPES.get(type(read), set()):
                return read
    return value.text


def _types(schema: object) -> set[str]:
    named = dig(schema, "type")
    types = {one for one in (named if isinstance(named, list) else [named]) if isinstance(one, str)}
    choices = dig(schema, "anyOf") or dig(schema, "oneOf")
    return types.union(*map(_types, choices if isinstance(choices, list) else ()))
