"""Anthropic Messages: signed thinking, and cache breakpoints at the prompt and the newest turn."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from sessions.jsontext import OBJECT, Json, as_object, decode, dig, dumps
from sessions.messages import Message, Usage, inline_start

from ..base.provider import Quirks
from . import claude, pieces
from .reply import Call, Reply, Wire, count
from .request import Encoder, Request
from .schemas import flattened

_CACHED = {"cache_control": {"type": "ephemeral"}}
_LIMIT, _SMALL_LIMIT = 32_000, 4_096
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384}


class MessagesEncoder(Encoder):
    def __init__(self, request: Request) -> None:
        start = msgspec.json.encode([request.instructions, request.offered], order="sorted")
        self._digest = sha256(start)
        self._binds = claude.traits(request.route.model).binds_thinking
        self._turns: list[Json] = []
        """The last few, which may yet grow or get a breakpoint."""
        self._loop_began_with: str | None = None
        """The kind of the model's first block since the user last spoke."""

    def add(self, messages: Sequence[Message]) -> list[Json]:
        for message in messages:
            self._add(message)
        done, self._turns = self._turns[:-3], self._turns[-3:]
        return done

    def _add(self, message: Message) -> None:
        # Thinking that followed anything other than what now comes before it is left out.
        if message.signed and message.signed.get("prefix") not in (None, self._digest.hexdigest()):
            message = replace(message, signed=None)
        role, blocks = "assistant" if message.role == "assistant" else "user", _blocks(message)
        if self._binds:
            for chunk in pieces.chunks(pieces.encode(blocks, order="sorted")):
                self._digest.update(chunk)
        if self._turns and self._turns[-1]["role"] == role:
            self._turns[-1]["content"] += blocks
            return
        self._turns.append({"role": role, "content": blocks})
        if role == "assistant":
            self._loop_began_with = self._loop_began_with or blocks[0]["type"]
        elif message.role != "tool":
            self._loop_began_with = None

    def last_items(self) -> list[Json]:
        turns = list(self._turns)
        # The previous request ended one user turn earlier: that is the entry we want to read.
        for at in range(len(turns) - 1, -1, -2):
            *blocks, last = turns[at]["content"]
            turns[at] = turns[at] | {"content": [*blocks, last | _CACHED]}
        return turns

    def body(self, request: Request, history: object) -> Json:
        return _options(request, self._loop_began_with) | {"messages": history}

    def prefix(self) -> str:
        return self._digest.hexdigest() if self._binds else ""


def _options(request: Request, loop_began_with: str | None) -> Json:
    limit = request.limit or (_SMALL_LIMIT if "limit" in request.dropped else _LIMIT)
    out: Json = {"model": request.route.model, "stream": True, "max_tokens": limit}
    out |= _thinking(request, loop_began_with, limit)
    if schema := request.answer_schema:
        out.setdefault("output_config", {})["format"] = {"type": "json_schema", "schema": schema}
    if request.route.service_tier in ("auto", "standard_only"):
        out["service_tier"] = request.route.service_tier
    if instructions := request.instructions:
        out["system"] = [{"type": "text", "text": instructions, **_CACHED}]
    if request.offered:
        out["tools"] = [
            {
                "name": t["name"],
                "description": t["description"],
                "input_schema": flattened(t["parameters"]),
            }
            for t in request.offered
        ]
    return out


def _thinking(request: Request, loop_began_with: str | None, limit: int) -> Json:
    effort, traits = request.effort, claude.traits(request.route.model)
    if effort == "none":
        return deepcopy(traits.least_thinking)
    if not effort:  # What such a model says between calls comes as thinking, and must be asked for.
        shown = traits.thinks_by_default and "effort" not in request.dropped
        return {"thinking": claude.ADAPTIVE} if shown else {}
    if traits.takes_effort:
        level = "low" if effort == "minimal" else effort
        return {"thinking": claude.ADAPTIVE, "output_config": {"effort": level}}
    budget = min(_BUDGETS.get(effort, 24_576), limit - 1024)
    # With a budget, a tool loop that is under way must have begun with a thinking block.
    if budget < 1024 or loop_began_with not in (None, "thinking", "redacted_thinking"):
        return {}
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def _image(url: str) -> Json:
    source: Json = {"type": "url", "url": url}
    if inline := inline_start(url):
        data = pieces.LongText(url, inline[1])
        source = {"type": "base64", "media_type": inline[0], "data": data}
    return {"type": "image", "source": source}


def _blocks(message: Message) -> list[Json]:
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id}
        failed = {} if message.status == "success" else {"is_error": True}
        parts = [{"type": "text", "text": message.content}, *map(_image, message.images)]
        return [{**result, "content": parts if message.images else message.content, **failed}]
    if message.role == "user":
        return [*map(_image, message.images), *_text(message.sent_text)]
    return _reply_blocks(message)


def _text(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text.strip() else []


def _reply_blocks(message: Message) -> list[Json]:
    """In the order that they came: "thinking", "call", or the length of a piece of text."""
    thinking, text = list(dig(message.signed, "blocks") or ()), message.sent_text
    calls = [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": as_object(call.arguments)}
        for call in message.tool_calls
    ]
    order = dig(message.signed, "order") or ()
    intact = sum(part for part in order if isinstance(part, int)) == len(text)
    blocks: list[Json] = []
    for part in order:
        if isinstance(part, int):
            end = part if intact else len(text)
            blocks += _text(text[:end])
            text = text[end:]
        elif source := thinking if part == "thinking" else calls:
            blocks.append(source.pop(0))
    return [*blocks, *thinking, *_text(text), *calls]


class MessagesReply(Reply):
    def __init__(self, quirks: Quirks, on_delta: Callable[[str, str], None]) -> None:
        super().__init__(quirks, on_delta)
        self._calls: dict[object, Call] = {}
        self._thinking: dict[object, Json] = {}
        self._counts: Json = {}
        self._lengths: dict[object, int] = {}
        """For every block, in order, how much text it has."""

    def whole(self, body: Json) -> None:
        for index, block in enumerate(body["content"]):
            self._start(index, block)
        self._count(body.get("usage"))
        self._stop(body)
        self.complete = True

    def event(self, data: bytes) -> None:
        event = decode(data, OBJECT)
        match event.get("type"):
            case "content_block_delta":
                self._delta(event.get("index"), event["delta"])
            case "content_block_start":
                self._start(event.get("index"), event["content_block"])
            case "message_start":
                self._count(dig(event, "message", "usage"))
            case "message_delta":
                self._count(event.get("usage"))
                if dig(event, "delta", "stop_reason"):
                    self._stop(event["delta"])
            case "message_stop":
                self.done()
            case kind if kind == "error" or event.get("error"):
                raise self.failure(data)

    def _stop(self, ending: Json) -> None:
        self.finish_reason, self.complete = str(ending.get("stop_reason") or ""), True
        details = (dig(ending, "stop_details", key) for key in ("category", "explanation"))
        self.finish_details = ": ".join(str(detail) for detail in details if detail)

    def _add_text(self, index: object, text: str) -> None:
        self.add(text)
        self._lengths[index] = self._lengths.get(index, 0) + len(text)

    def _start(self, index: object, block: Json) -> None:
        self._lengths.setdefault(index, 0)
        self.grow(overhead=100)
        match block.get("type"):
            case "text":
                self._add_text(index, block.get("text") or "")
            case "thinking" | "redacted_thinking":
                self._thinking[index] = block
                self.add(reasoning=block.get("thinking") or "")
            case "tool_use":
                given = [dumps(block["input"])] if block.get("input") else []
                self.calls.append(Call(block.get("id") or "", block["name"], given))
                self._calls[index] = self.calls[-1]

    def _delta(self, index: object, delta: Json) -> None:
        match delta.get("type"):
            case "text_delta":
                self._add_text(index, delta["text"])
            case "thinking_delta" | "signature_delta":
                key = "thinking" if "thinking" in delta else "signature"
                block = self._thinking.setdefault(index, {"type": "thinking", "thinking": ""})
                block[key] = (block.get(key) or "") + delta[key]
                self.add(reasoning=delta.get("thinking", ""))
            case "input_json_delta" if index in self._calls:  # Otherwise a server-side tool's.
                self._calls[index].arguments.append(delta["partial_json"])
                self.grow(str(delta["partial_json"]))

    def _count(self, usage: Json | None) -> None:
        """Later counts are running totals. Cached tokens come on top of `input_tokens`."""
        if not usage:
            return
        self._counts |= {name: value for name, value in usage.items() if value}
        read = count(self._counts.get("cache_read_input_tokens"))
        written = count(self._counts.get("cache_creation_input_tokens"))
        fresh = count(self._counts.get("input_tokens"))
        output = count(self._counts.get("output_tokens"))
        self.usage = Usage(fresh + read + written, output, read, written)

    def signed(self) -> Json | None:
        blocks = {at: b for at, b in self._thinking.items() if b.get("signature") or b.get("data")}
        kinds = dict.fromkeys(blocks, "thinking") | dict.fromkeys(self._calls, "call")
        parts = (kinds.get(at, length) for at, length in self._lengths.items())
        order = [part for part in parts if part]
        bound = {"prefix": self.prefix} if self.prefix else {}
        return {"blocks": list(blocks.values()), "order": order, **bound} if blocks else None


WIRE = Wire("/v1/messages", MessagesEncoder, MessagesReply)
