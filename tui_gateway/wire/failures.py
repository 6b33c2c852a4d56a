"""What a server's error means for us: wait, change key, shrink the history, or give up."""

import re
from collections.abc import Mapping
from typing import Any, Literal

from sessions.errors import HermesError
from sessions.jsontext import as_object, dig, dumps

from ..base.provider import Quirks
from .resets import stated_wait

Kind = Literal[
    "transient", "unreachable", "balance", "overflow", "auth", "missing", "rejected", "start"
]

_BAD_KEY = r"(?:incorrect|invalid).{0,3}api.key|key not valid|token\b.{0,40}expired|expired.?token"
_BALANCE = (
    r"insufficient[ _-](?:account )?(?:balance|quota|credits?|funds)|arrearage|billing_error"
    r"|credit[ _]balance|spend_limit|usage[ _]limit|blocked_api_access|PerDay"
    r"|exceeded_current_quota|billing_hard_limit|\"code\": ?\"?1113\b|error code: 402"
    r"|key limit exceeded|used all available credits|monthly spending limit|per day \([TR]PD\)"
)
_OVERFLOW = (
    r"context_length_exceeded|exceeds? the (?:available )?context|prompt (?:is )?too long"
    r"|maximum context length|input token count.*exceeds|reduce the length of the messages"
    r"|range of input length|exceeded model token limit|exceed_context_size|request_too_large"
    r"|greater than the context length|context size has been exceeded|context_window_exceeded"
    r"|maximum prompt length is|longer than the model.{0,3} context length|exceed context limit"
    r"|context length of only|reached context length of|input is too long"
    r"|maximum allowed input length|request too large.*limit \d+, requested"
)
_CONTEXT_SIZES = (
    r"\"n_ctx\": ?(\d+)",
    r"maximum (?:context|prompt) length is (\d+)",
    r"Request too large.*Limit (\d+), Requested",
    r"maximum allowed input length (?:of )?\(?(\d+)",
    r"(\d+) maximum",
    r"context (?:length|window|size) (?:of (?:only )?|is |\()(\d+)",
    r"tokens allowed \((\d+)\)",
    r"input length should be \[\d+, (\d+)\]",
    r"model token limit: (\d+)",
)
OUTPUT_LIMIT = r"max_(?:completion_|output_)?tokens\W.{0,60}(?:too large|> ?\d|less than|at most)"
POLICY_STOP = r"policy_violation|(?:cyber|bio)_policy|invalid_prompt|ResponsibleAIPolicy"
EMPTY_REPLY = "the reply was empty"
_LOADING = r"loading (?:the )?model|model\b.{0,80}\bis (?:still |currently )?loading"
# Worth a few tries, but the fault is in the request, the reply or the set-up, and time mends none.
_NO_OUTAGE = (
    rf"{EMPTY_REPLY}|tool_use_failed|malformed_function_call|function_call_filter|jinja"
    r"|chat.template|failed to parse|error parsing tool|CERTIFICATE_VERIFY|WRONG_VERSION_NUMBER"
)
_STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "permission_error": 403,
    "not_found_error": 404,
}


class Failure(HermesError):
    """One attempt at a model call failed."""

    def __init__(
        self,
        kind: Kind,
        said: str,
        *,
        wait: float | None = None,
        context_size: int = 0,
        raw: str = "",
        status: int = 0,
    ) -> None:
        super().__init__(said)
        self.kind, self.wait, self.context_size = kind, wait, context_size
        self.raw, self.status = raw or said, status

    @property
    def loading(self) -> bool:
        """The server is up, and its model is not yet."""
        return self.status == 503 and bool(re.search(_LOADING, self.raw, re.IGNORECASE))

    @property
    def overloaded(self) -> bool:
        return self.status == 529 or "overloaded_error" in self.raw

    @property
    def passes(self) -> bool:
        """Whether the same request may work later, with nothing changed on our side."""
        if self.kind == "balance":
            return self.wait is not None
        return (
            self.kind in ("transient", "unreachable")
            and self.status not in (501, 505)
            and not re.search(_NO_OUTAGE, self.raw, re.IGNORECASE)
        )


def _message(body: Any) -> str:
    if isinstance(body, list):
        return "; ".join(map(_message, body))
    if not isinstance(body, dict):
        return str(body)
    upstream = dig(body, "metadata", "raw")
    for key in ("error", "message", "detail", "msg"):
        if body.get(key):
            return _message(body[key]) + (f" ({upstream})" if upstream else "")
    return dumps(body)


def classify(status: int, text: str, headers: Mapping[str, str], quirks: Quirks) -> Failure:
    """`status` is 0 for an error that arrived inside a stream."""
    body = dig(as_object(f'{{"body":{text}}}'), "body")
    if body is None and (title := re.search(r"(?is)<title>(.*?)</title>", text)):
        body = title[1]
    said = _message(text if body is None else body).strip() or "no details"
    if status:
        said = f"HTTP {status}: {said}"
    else:
        error = dig(body, "error") or body
        codes = [dig(error, key) for key in ("status_code", "code", "type")]
        statuses = (_STATUS_OF_TYPE.get(c) if isinstance(c, str) else c for c in codes)
        status = next((s for s in statuses if isinstance(s, int) and 400 <= s < 600), 0)

    def has(pattern: str) -> bool:
        return bool(re.search(pattern, text, re.IGNORECASE))

    throttled = (status == 402 and "retry-after" in headers) or (
        quirks.quota_is_throttle and has("insufficient_quota")
    )
    context_size = 0
    kind: Kind = "rejected"
    if status == 401 or (status in (400, 403) and has(_BAD_KEY)):
        kind = "auth"
    elif throttled:
        kind = "transient"
    elif status == 402 or (status < 500 and has(_BALANCE)):
        kind = "balance"
    elif has(_OVERFLOW) and not has(OUTPUT_LIMIT):
        kind = "overflow"
        context_size = next((int(m[1]) for p in _CONTEXT_SIZES if (m := re.search(p, text))), 0)
    elif headers.get("x-should-retry") == "false" or has(POLICY_STOP):
        kind = "rejected"
    elif status in (0, 408, 409, 425, 429) or status >= 500 or has("tool_use_failed"):
        kind = "transient"
    elif status == 404 or has(r"model_not_found|model\b.{0,80}(?:not found|not exist)"):
        kind = "missing"
    wait = None if kind == "missing" else stated_wait(headers, text)
    return Failure(kind, said, wait=wait, context_size=context_size, raw=text, status=status)
