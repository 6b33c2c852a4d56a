"""OpenAI Responses, with nothing stored on the server: reasoning travels encrypted."""

from collections.abc import Callable, Iterator, Sequence

from sessions.jsontext import OBJECT, Json, decode, dig, dumps
from sessions.messages import Message, Usage

from ..base.provider import Quirks
from .pieces import LongText
from .reply import Call, Reply, Wire, count
from .request import Encoder, Request


class ResponsesEncoder(Encoder):
    def add(self, messages: Sequence[Message]) -> list[Json]:
        return [item for message in messages for item in _items(message)]

    def body(self, request: Request, history: object) -> Json:
        return _options(request) | {"input": history}


def _options(request: Request) -> Json:
    route = request.route
    out: Json = {"model": route.model, "stream": True, "store": False}
    if "include" not in request.dropped:
        out["include"] = ["reasoning.encrypted_content"]
    if request.effort:
        summary = {} if "summary" in request.dropped else {"summary": "auto"}
        out["reasoning"] = {"effort": request.effort, **summary}
    if request.limit:
        out["max_output_tokens"] = request.limit
    if route.service_tier:
        out["service_tier"] = route.service_tier
    if instructions := request.instructions:
        out["instructions"] = instructions
    if request.provider.quirks.cache_key and request.cache_key:
        out["prompt_cache_key"] = request.cache_key
    if schema := request.answer_schema:
        named = {"name": "answer", "schema": schema, "strict": True}
        out["text"] = {"format": {"type": "json_schema", **named}}
    if request.offered:
        # Strict is the default here, and would make every optional argument required.
        out["tools"] = [{"type": "function", **tool, "strict": False} for tool in request.offered]
    return out


def _parts(message: Message) -> list[Json]:
    text = [{"type": "input_text", "text": message.sent_text}] if message.sent_text else []
    urls = map(LongText, message.images)
    images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in urls]
    return [*text, *images]


def _items(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        output = _parts(message) if message.images else message.content
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": output}
    elif message.role == "user":
        yield {"type": "message", "role": "user", "content": _parts(message)}
    else:
        yield from dig(message.signed, "items") or ()
        if message.content.strip():
            # As a string: strict servers want an id and a status beside `output_text` parts.
            phase = {"phase": phase} if (phase := dig(message.signed, "phase")) else {}
            yield {"type": "message", "role": "assistant", "content": message.content, **phase}
        for c in message.tool_calls:
            yield {
                "type": "function_call",
                "call_id": c.id,
                "name": c.name,
                "arguments": c.arguments,
            }


class ResponsesReply(Reply):
    """Items are matched by `output_index`, since some servers change their ids as they go."""

    def __init__(self, quirks: Quirks, on_delta: Callable[[str, str], None]) -> None:
        super().__init__(quirks, on_delta)
        self._calls: dict[object, Call] = {}
        self._encrypted: dict[object, Json] = {}
        self._phase = ""
        self._seen: set[str] = set()
        """Which of text and reasoning came as deltas, and so are not taken from items again."""

    def whole(self, body: Json) -> None:
        self._end(body)

    def done(self) -> None:
        self.closed = True

    def event(self, data: bytes) -> None:
        event = decode(data, OBJECT)
        kind = str(event.get("type")).removeprefix("response.")
        where = event.get("output_index")
        match kind:
            case "output_text.delta" | "refusal.delta":
                self._seen.add("text")
                self.add(event["delta"])
            case "reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning.delta":
                self._seen.add("reasoning")
                self.add(reasoning=event["delta"])
            case "output_item.added" if event["item"].get("type") == "function_call":
                self._function(where, event["item"])
            case "output_item.done":
                self._item(where, event["item"])
            case "function_call_arguments.delta" if self.calls:
                self._calls.get(where, self.calls[-1]).arguments.append(event["delta"])
                self.grow(str(event["delta"]))
            case "function_call_arguments.done" if self.calls and event.get("arguments"):
                self._calls.get(where, self.calls[-1]).arguments = [event["arguments"]]
            case "completed" | "incomplete" | "failed" | "done":
                self._end({"status": kind, **event["response"]})
            case _ if kind == "error" or event.get("error"):
                raise self.failure(data)

    def _function(self, where: object, item: Json) -> None:
        where = item.get("call_id") if where is None else where
        same = (c for c in self.calls if c.id == item.get("call_id"))
        if not (call := self._calls.get(where) or next(same, None)):
            self.calls.append(call := Call())
            self.grow(overhead=100)
        self._calls[where] = call
        call.id, call.name = item.get("call_id") or call.id, item.get("name") or call.name
        if item.get("arguments"):
            call.arguments = [item["arguments"]]

    def _item(self, where: object, item: Json) -> None:
        def words(*keys: str) -> str:
            parts = (part for key in keys for part in item.get(key) or ())
            return "".join(part.get("text") or part.get("refusal") or "" for part in parts)

        match item.get("type"):
            case "function_call":
                self._function(where, item)
            case "message":
                self._phase = item.get("phase") or self._phase
                if "text" not in self._seen:
                    self.add(words("content"))
            case "reasoning":
                if "reasoning" not in self._seen:
                    self.add(reasoning=words("summary", "content"))
                if blob := item.get("encrypted_content"):
                    self.grow(str(blob))
                    kept: Json = {
                        key: item[key] for key in ("type", "id", "encrypted_content") if key in item
                    }
                    self._encrypted[where] = {**kept, "summary": item.get("summary") or []}

    def _end(self, response: Json) -> None:
        status = response.get("status") or "completed"
        self.finish_reason = dig(response, "incomplete_details", "reason") or status
        if usage := response.get("usage"):
            cost = usage.get("cost")
            self.usage = Usage(
                count(usage.get("input_tokens")),
                count(usage.get("output_tokens")),
                count(dig(usage, "input_tokens_details", "cached_tokens")),
                count(dig(usage, "input_tokens_details", "cache_write_tokens")),
                count(dig(usage, "output_tokens_details", "reasoning_tokens")),
                float(cost) if isinstance(cost, int | float) else None,
            )
        if status == "failed" or response.get("error"):
            raise self.failure(dumps({"error": response.get("error") or "failed"}).encode())
        # The closing event repeats every item. Only kinds that never arrived are new.
        had = {"message": any(self.text), "function_call": self.calls, "reasoning": self._encrypted}
        missing = {kind for kind, arrived in had.items() if not arrived}
        if any(self.reasoning):
            self._seen.add("reasoning")
        for where, item in enumerate(response.get("output") or ()):
            if item.get("type") in missing:
                self._item(where, item)
        self.complete = self.closed = True

    def signed(self) -> Json | None:
        found = {"items": list(self._encrypted.values()), "phase": self._phase}
        return {name: value for name, value in found.items() if value} or None


WIRE = Wire("/responses", lambda _: ResponsesEncoder(), ResponsesReply)
