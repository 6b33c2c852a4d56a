"""A reply that would end the turn, though what the model meant to do was not done.

It may still be the right answer, so it is no error. The model gets each note once in a turn.
"""

import itertools
from collections.abc import Sequence

from sessions.jsontext import as_object
from sessions.messages import Message

from ..base.patterns import lazy_pattern
from ..tools.aliases import tool_named
from ..tools.tool import no_such_tool
from .conversation import Conversation

_GIVE_IT_AGAIN = "If that JSON was your answer and not a call, give it again."
_TRY_AGAIN = (
    "Your last call did nothing, so the task is not done. That error was for you, not from the "
    "user. Unless the task is impossible, make the corrected call now, without explaining."
)
_NOTHING_CHANGED = (
    "No file has changed, because you made no call. Call edit_file now to do what the user asked "
    "above, unless they only wanted to be shown how."
)
_CLAIM = lazy_pattern(
    r"(?i)\b(?:I(?: have|['’]ve)|(?:has|have) been|will be|changes? (?:is|are|was|were)) "
    r"(?:now |successfully )?(?:made|updated|changed|added|edited|fixed|renamed|removed|set)\b"
    r"|\bhere(?: is|['’]s) the (?:updated|modified|corrected|edited)\b"
)
_FILE = lazy_pattern(r'<file path="([^"\n]+)">')


def second_chance(reply: Message, conversation: Conversation) -> str:
    """What to tell the model, or nothing if `reply`, which it has just given, is the answer."""
    messages, tools = conversation.messages, conversation.pin.tools
    if reply.status == "truncated":
        return ""
    this_turn = list(itertools.takewhile(lambda m: m.role != "user", reversed(messages)))
    told = " ".join(message.sent_text for message in this_turn if message.role == "system")
    offered = [tool["name"] for tool in tools]
    if missing := _unknown_tool(reply.content.strip(), offered):
        return "" if _GIVE_IT_AGAIN in told else f"Nothing was run, as {missing} {_GIVE_IT_AGAIN}"
    if not conversation.prompted:  # A model with tools of its own is more often right than not.
        return ""
    results = itertools.takewhile(lambda message: message.role == "tool", this_turn[1:])
    # A result that comes as text stands in the user's turn, and gets an apology in place of a call.
    if any(map(_is_slip, results)):
        return "" if _TRY_AGAIN in told else _TRY_AGAIN
    if "edit_file" in offered and _claims_a_change(reply, messages):
        return "" if _NOTHING_CHANGED in told else _NOTHING_CHANGED
    return ""


def _unknown_tool(text: str, offered: Sequence[str]) -> str:
    """What is wrong, if `text` is nothing but a call, in bare JSON, of a tool that there is not."""
    call = as_object(text) if offered and text.startswith("{") else None
    if not call or set(call) not in ({"name", "arguments"}, {"name", "parameters"}):
        return ""
    name = call["name"]
    if not isinstance(name, str) or tool_named(name, offered):
        return ""
    return no_such_tool(name, offered)


def _is_slip(result: Message) -> bool:
    """A denial is none, nor a command that failed, nor a file that is not there: those are news."""
    failed = result.status == "error"
    return failed and (result.kind == "edit" or result.content.startswith("Not run:"))


def _claims_a_change(reply: Message, messages: Sequence[Message]) -> bool:
    """To a file that came with the prompt, in a conversation where nothing can have changed one."""
    prompt = next((message for message in reversed(messages) if message.role == "user"), None)
    if not prompt or not any(name in reply.content for name in _FILE.findall(prompt.notes)):
        return False
    acted = any(
        m.role == "summary" or (m.role == "tool" and m.kind not in ("read", "search"))
        for m in messages
    )
    return not acted and bool(_CLAIM.search(reply.content))
