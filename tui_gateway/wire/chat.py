"""OpenAI Chat Completions, as the many servers that call themselves compatible speak it."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from sessions.jsontext import Json, as_object, decode, dig, dumps
from sessions.messages import Message, Usage

from ..base.provider import Quirks
from .pieces import LongText
from .reply import Call, Reply, Wire, count
from .request import Encoder, Request
from .think import ThinkTags, split_unopened


class ChatEncoder(Encoder):
    def __init__(self, request: Request) -> None:
        self._quirks = request.provider.quirks
        if "bare_calls" in request.dropped:
            self._quirks = replace(self._quirks, reasoning_echo="required")
        self._every_turn = self._quirks.reasoning_echo == "required" and bool(request.offered)
        instructions = request.instructions
        self._system = [{"role": "system", "content": instructions}] if instructions else []
        self._in_tool_turn = False

    def add(self, messages: Sequence[Message]) -> list[Json]:
        quirks, in_tool_turn = self._quirks, self._in_tool_turn
        items, self._system = self._system, []
        for message in messages:
            in_tool_turn = message.role != "user" and (in_tool_turn or bool(message.tool_calls))
            items.append(_message(message, quirks))
            if (in_tool_turn or self._every_turn) and message.role == "assistant":
                items[-1] |= _echo(message, quirks)
        self._in_tool_turn = in_tool_turn
        return items

    def body(self, request: Request, history: object) -> Json:
        return _options(request) | {"messages": history}


def _options(request: Request) -> Json:
    quirks, route = request.provider.quirks, request.route
    out: Json = {"model": route.model, "stream": True}
    if quirks.stream_options and "stream_options" not in request.dropped:
        out["stream_options"] = {"include_usage": True}
    if effort := request.effort:
        forms = {"reasoning": {"effort": effort}, "enable_thinking": effort != "none"}
        out[quirks.effort_field] = forms.get(quirks.effort_field, effort)
    if request.asks_progress:
        out["return_progress"] = True
    if request.limit:
        out[quirks.limit_field] = request.limit
    if route.service_tier:
        out["service_tier"] = route.service_tier
    if quirks.caches_on_request and quirks.caches_on_request in route.model:
        out["cache_control"] = {"type": "ephemeral"}
    if quirks.cache_key and request.cache_key:
        out["prompt_cache_key"] = request.cache_key
    if schema := request.answer_schema:
        named = {"name": "answer", "schema": schema, "strict": True}
        out["response_format"] = {"type": "json_schema", "json_schema": named}
    if request.offered:
        out["tools"] = [{"type": "function", "function": tool} for tool in request.offered]
    return out


def _echo(message: Message, quirks: Quirks) -> Json:
    """DeepSeek wants back the reasoning of every reply, for as long as it is offered tools."""
    signed = message.signed or {}
    if quirks.reasoning_echo == "required":
        return {"reasoning_content": message.reasoning or "(none)"}
    if quirks.reasoning_echo == "never" or signed.get("details") or not signed.get("field"):
        return {}
    return {signed["field"]: message.reasoning}


def _message(message: Message, quirks: Quirks) -> Json:
    out: Json = {"role": message.role, "content": message.sent_text}
    if message.role == "tool":
        out["tool_call_id"] = message.tool_call_id
    elif message.images and message.role == "user":
        text = [{"type": "text", "text": message.sent_text}] if message.sent_text else []
        images = (
            {"type": "image_url", "image_url": {"url": LongText(url)}} for url in message.images
        )
        out["content"] = [*text, *images]
    elif message.tool_calls or message.signed:
        _add_calls(out, message, quirks)
    return out


def _add_calls(out: Json, message: Message, quirks: Quirks) -> None:
    signed = message.signed or {}
    if signed.get("details"):
        out["reasoning_details"] = signed["details"]
    if not message.tool_calls:
        return
    out["tool_calls"] = []
    signatures = signed.get("signatures") or {}
    if quirks.foreign_signature and not signatures:
        signatures = {"0": {"google": {"thought_signature": quirks.foreign_signature}}}
    for at, call in enumerate(message.tool_calls):
        function = {"name": call.name, "arguments": call.arguments}
        extra = {"extra_content": signatures[str(at)]} if str(at) in signatures else {}
        out["tool_calls"].append({"id": call.id, "type": "function", "function": function, **extra})


class _Delta(Struct, gc=False):
    content: Any = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_details: list[Json] | None = None
    refusal: Any = None
    tool_calls: list[Json] | None = None


class _Choice(Struct, gc=False):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None
    usage: Json | None = None
    error: Any = None


class _Chunk(Struct, gc=False):
    choices: list[_Choice] | None = None
    usage: Json | None = None
    x_groq: Json | None = None
    timings: Json | None = None
    prompt_progress: Any = None
    error: Any = None
    object: Any = None


_CHUNK = msgspec.json.Decoder(_Chunk)


class ChatReply(Reply):
    def __init__(self, quirks: Quirks, on_delta: Callable[[str, str], None]) -> None:
        super().__init__(quirks, on_delta)
        self._tags = ThinkTags()
        self._by_index: dict[object, Call] = {}
        self._details: list[Json] = []
        self._field = ""
        self._read = -1

    def whole(self, body: Json) -> None:
        self.event(dumps(body).encode())
        self.complete = bool(body.get("choices"))

    def event(self, data: bytes) -> None:
        chunk = decode(data, _CHUNK)
        usage, error = chunk.usage, chunk.error or chunk.object == "error"
        if chunk.choices:
            choice = chunk.choices[0]
            if delta := choice.delta or choice.message:
                self._delta(delta)
            if choice.finish_reason:
                self.finish_reason, self.complete = choice.finish_reason, True
            if choice.error and not error:
                error, data = True, dumps({"error": choice.error}).encode()
            usage = usage or choice.usage
        if usage := usage or (chunk.x_groq and chunk.x_groq.get("usage")):
            self.usage = _usage(usage, chunk.timings)
        if chunk.prompt_progress:
            self._reading(chunk.prompt_progress)
        if error:
            raise self.failure(data)

    def _reading(self, report: object) -> None:
        """llama.cpp counts the cached tokens among those that it has processed."""
        cached, done, total = (count(dig(report, key)) for key in ("cache", "processed", "total"))
        if self._read < done <= total:
            self._read = done
            self.progress += 1
            self.on_reading(max(done - cached, 0), max(total - cached, 0))

    def _delta(self, delta: _Delta) -> None:
        thought = delta.reasoning_content or delta.reasoning
        if thought and isinstance(thought, str):
            self._field = "reasoning_content" if delta.reasoning_content else "reasoning"
            self.add(reasoning=thought)
        for detail in delta.reasoning_details or ():
            self._detail(detail)
            if not thought:
                self.add(reasoning=detail.get("text") or detail.get("summary") or "")
        content = delta.content or delta.refusal
        if isinstance(content, str):
            if self._tags.done:
                self.add(content)
            else:
                self.add(*self._tags.feed(content))
        elif content:  # Mistral sends typed parts while it thinks.
            for part in content:
                inner = part.get("thinking") or ""
                if not isinstance(inner, str):
                    inner = "".join(piece.get("text") or "" for piece in inner)
                self.add(part.get("text") or "", inner)
        for call in delta.tool_calls or ():
            self._call(call)

    def _detail(self, detail: Json) -> None:
        """OpenRouter streams a signed block in pieces, and wants it back whole."""
        self.grow(str(detail.get("data") or ""), overhead=len(str(detail | {"data": ""})))
        last = self._details[-1] if self._details else {}
        same = all(last.get(key) == detail.get(key) for key in ("type", "index"))
        if not last or not same or "data" in detail:
            self._details.append(detail)
            return
        for key, value in detail.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in ("text", "summary") else value

    def _call(self, piece: Json) -> None:
        """A new id starts a call; otherwise the index, and then the last call, is meant."""
        name, index = str(dig(piece, "function", "name") or ""), piece.get("index")
        arguments = dig(piece, "function", "arguments") or ""
        arguments = arguments if isinstance(arguments, str) else dumps(arguments)
        given = str(piece.get("id") or "")
        if index is None:
            known = (c for c in reversed(self.calls) if not given or c.id == given)
            call = next(known, None)
        else:
            call = self._by_index.get(index)
            if given and call and call.id not in ("", given):
                call = next((c for c in self.calls if c.id == given), None)
            elif call is None and not (given or name) and self.calls:
                call = self.calls[-1]
        # Gemini sends whole calls one after another, with neither id nor index to part them.
        if call and name and arguments.startswith("{") and not given and _is_whole(call):
            call = None
        if call is None:
            self.calls.append(call := Call())
            self.grow(overhead=100)
        self._by_index[index] = call
        call.id = call.id or given
        if name != call.name:
            call.name += name
            self.grow(name)
        call.arguments.append(arguments)
        call.signature = piece.get("extra_content") or call.signature
        self.grow(arguments)

    def parts(self) -> tuple[str, str]:
        self.add(*self._tags.flush())
        text, reasoning = super().parts()
        return (text, reasoning) if reasoning else split_unopened(text)

    def signed(self) -> Json | None:
        signatures = {str(at): c.signature for at, c in enumerate(self.calls) if c.signature}
        found = {"field": self._field, "details": self._details, "signatures": signatures}
        return {name: value for name, value in found.items() if value} or None


def _is_whole(call: Call) -> bool:
    return bool(call.name) and as_object("".join(call.arguments)) is not None


def _usage(raw: Json, timings: Json | None) -> Usage:
    details = raw.get("prompt_tokens_details")
    cached = (
        dig(details, "cached_tokens")
        or raw.get("prompt_cache_hit_tokens")
        or raw.get("cached_tokens")
        or dig(timings, "cache_n")
    )
    cost = raw.get("cost")
    prompt, completion = count(raw.get("prompt_tokens")), count(raw.get("completion_tokens"))
    # Gemini and xAI bill thinking as output, but count it only in the total.
    uncounted = max(0, count(raw.get("total_tokens")) - prompt - completion) if prompt else 0
    return Usage(
        prompt,
        completion + uncounted,
        count(cached),
        count(dig(details, "cache_write_tokens")),
        count(dig(raw, "completion_tokens_details", "reasoning_tokens")) or uncounted,
        float(cost) if isinstance(cost, int | float) else None,
    )


WIRE = Wire("/chat/completions", ChatEncoder, ChatReply)
