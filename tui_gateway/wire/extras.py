"""Parts of a request that a server may refuse, and that a run can do without."""

import re

from . import claude
from .failures import OUTPUT_LIMIT, POLICY_STOP, Failure
from .history import replayable
from .request import Extra, Request

# The part, how a refusal of it reads, and what the user is told.
_REFUSALS: tuple[tuple[Extra, str, str], ...] = (
    ("stream_options", "stream_options|include_usage", ""),
    ("cache_key", "prompt_cache_key", ""),
    (
        "output_schema",
        r"response_format|text\.format|output_(?:config\.)?format|json_schema|structured output"
        r"|output format|grammar|schema is too complex",
        "cannot be held to the output schema, so only its answer is checked against it",
    ),
    (
        "bare_calls",
        "reasoning_content.{0,60}(?:passed back|missing)|missing.{0,5}reasoning_content",
        "",
    ),
    (
        "limit",
        OUTPUT_LIMIT + "|unsupported.{0,20}max_",
        "refused the output limit, so it is left lower or unset",
    ),
    (
        "signed",
        "reasoning_(?:content|details)",
        "takes no earlier reasoning, which is now left out",
    ),
    ("include", r"encrypted content is not supported|\binclude\b", ""),
    ("summary", r"reasoning.summar", ""),
    (
        "effort",
        "reasoning|thinking|effort|output_config",
        "does not take this reasoning effort, so it is left out",
    ),
    (
        "tools",
        r"not support (?:tools|tool use|function)|tools?\b.{0,30}(?:not supported|requires --)"
        r"|tool.choice requires|support tool use",
        "cannot be sent tools, so they are described in the prompt",
    ),
)
_STALE = r"(?i)signature|encrypted|item.{0,20}rs_|thinking.{0,3} block"
# For each protocol, how a model that is served only by another one says so.
_OTHER_PROTOCOL = {
    "chat_completions": ("responses", r"(?i)(?:use|only supported in) (?:the )?/?v1/responses"),
    "responses": (
        "chat_completions",
        r"(?i)OperationNotSupported|not support(?:ed)?\b.{0,20}Responses API",
    ),
}


def complaint(failure: Failure, request: Request) -> str:
    """What the server said, if it objects to something in the request."""
    if failure.kind not in ("rejected", "missing") and not re.search("--jinja|mmproj", failure.raw):
        return ""
    if re.search(POLICY_STOP, failure.raw):
        return ""
    # A model's name is quoted in many errors, and may hold one of the words.
    model = request.route.model
    return failure.raw.replace(model, "") if len(model) > 5 else failure.raw


def wanted_protocol(failure: Failure, request: Request) -> str:
    mode, pattern = _OTHER_PROTOCOL.get(request.route.api_mode, ("", ""))
    return mode if re.search(pattern, complaint(failure, request)) else ""


def stale_reasoning(failure: Failure, request: Request) -> float | None:
    """If the signed reasoning that was sent is no longer valid, the time of the last of it."""
    if not re.search(_STALE, complaint(failure, request)):
        return None
    sent = filter(replayable(request), request.messages)
    return max((message.timestamp for message in sent if message.signed), default=None)


def refused(failure: Failure, request: Request) -> tuple[Extra, str] | None:
    """The part to leave out for one more try, if the failure names one that was sent."""
    mode = request.route.api_mode
    sent = {
        "stream_options": mode == "chat_completions",
        "bare_calls": mode == "chat_completions",
        "include": mode == "responses",
        "summary": mode == "responses" and request.effort,
        "limit": request.limit or mode == "anthropic_messages",
        "signed": any(message.signed for message in request.messages),
        "cache_key": request.provider.quirks.cache_key,
        "effort": request.effort
        or (mode == "anthropic_messages" and claude.traits(request.route.model).thinks_by_default),
        "output_schema": request.answer_schema,
        "tools": request.offered and request.provider.tool_calls == "auto",
    }
    said = complaint(failure, request)
    for extra, pattern, notice in _REFUSALS:
        if sent[extra] and extra not in request.dropped and re.search(pattern, said, re.IGNORECASE):
            return extra, notice
    return None
