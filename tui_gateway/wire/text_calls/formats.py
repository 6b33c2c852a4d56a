"""How each family of models writes a call. To add a format, add a row."""

import re
from collections.abc import Callable

from msgspec import Struct

from ...base.patterns import lazy_pattern
from . import bodies
from .bodies import Read, Tags


class Format(Struct, frozen=True):
    head: re.Pattern[str]
    body: Callable[[re.Match[str]], Read]


def _format(head: str, body: Callable[[re.Match[str]], Read]) -> Format:
    return Format(lazy_pattern(head.replace("NAME", r"(?P<name>[\w.-]{1,128})")), body)


def _fenced(body: Callable[[re.Match[str]], Read]) -> Callable[[re.Match[str]], Read]:
    def read(head: re.Match[str]) -> Read:
        calls, end = body(head)
        fence = re.compile(r"\s*```").match(head.string, end)
        return calls, fence.end() if fence else end

    return read


_DSML = "｜DSML｜ ?"
_OPENER = (
    r"(?:<tool_calls?>|<\|tool_call\|>|\[TOOL_CALLS\]|<\|python_(?:tag|start)\|>"
    r"|<\|tool_call_start\|>)\s*"
)
_PYTHON = r"(?=\[?\s*[\w.-]+\()"
_CHANNEL = r"<\|channel\|>\w+"

TAGGED = (
    # Qwen, Hermes, Granite, SmolLM, Llama 3 and older Mistral
    _format(_OPENER + _PYTHON, bodies.python),
    _format(_OPENER + r"(?=[{\[])", bodies.tagged_objects),
    # The same models, with the tag that lists the tools
    _format(r'<tools>\s*(?=\{\s*"name":\s*"[^"]+",\s*"arguments")', bodies.tagged_objects),
    # Qwen's XML, and Llama's <function=NAME>{...}</function>
    _format(
        r"""<function=["']?NAME["']?>""",
        Tags(
            r"""<parameter=["']?(?P<key>[^<>"'\n]+)["']?>""",
            "</parameter>",
            "</function>|(?=</tool_call>)",
            padded=True,
        ),
    ),
    # Claude's XML, and MiniMax
    _format(
        r"""<invoke name=["']NAME["']\s*>""",
        Tags(
            r"""<parameter name=["'](?P<key>[^<>"']+)["']\s*>""",
            "</parameter>",
            "</invoke>",
            padded=True,
        ),
    ),
    # GLM
    _format(
        r"<tool_call>\s*NAME\s*(?=<arg_key>|</tool_call>)",
        Tags(r"<arg_key>(?P<key>[^<]+)</arg_key>\s*<arg_value>", "</arg_value>", "</tool_call>"),
    ),
    # Mistral
    _format(r"\[TOOL_CALLS\]\s*NAME(?:\[CALL_ID\]\w+)?(?:\[ARGS\]|(?=\{))", bodies.arguments),
    # DeepSeek V3, V3.1, and V3.2 onwards
    _format(r"<｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME\s*```(?:json)?", _fenced(bodies.arguments)),
    _format(r"<｜tool▁call▁begin｜>\s*NAME\s*<｜tool▁sep｜>", bodies.arguments),
    _format(
        rf'<{_DSML}invoke name="NAME"\s*(?:>|(?=/>))',
        Tags(
            rf'<{_DSML}parameter name="(?P<key>[^"]+)"(?: string="(?:true|(?P<json>false))")?>',
            f"</{_DSML}parameter>",
            f"</{_DSML}invoke>|/>",
        ),
    ),
    # Kimi K2 and K3
    _format(
        r"<\|tool_call_begin\|>\s*NAME:\d+\s*<\|tool_call_argument_begin\|>", bodies.arguments
    ),
    _format(
        r'<\|open\|>call tool="NAME"(?: index="\d+")?(?:<\|sep\|>)?',
        Tags(
            r'<\|open\|>argument key="(?P<key>[^"]+)"'
            r'(?: type="(?:string|(?P<json>\w+))")?<\|sep\|>',
            r"<\|close\|>argument<\|sep\|>",
            r"<\|close\|>call<\|sep\|>",
        ),
    ),
    # Gemma 4 and FunctionGemma, and Gemma 3
    _format(r"(?:<\|tool_call>|<start_function_call>)\s*call:NAME(?=\s*\{)", bodies.arguments),
    _format(r"```tool_(?:code|call)\s*" + _PYTHON, _fenced(bodies.python)),
    _format(r"```tool_(?:code|call)\s*(?=[{\[])", _fenced(bodies.objects)),
    # gpt-oss
    _format(
        rf"(?:{_CHANNEL} ?)?to=(?=functions\.)NAME ?(?:{_CHANNEL})?"
        r" ?(?:<\|constrain\|>)? ?(?:json)?<\|message\|>",
        bodies.arguments,
    ),
)  # fmt: skip

_FIRST_KEY = r"""["'](?:name|tool|tool_name|function|type|id|arguments|parameters)["']"""
_BARE_OBJECT, _BARE_PYTHON = rf"(?:\[\s*)?\{{\s*{_FIRST_KEY}", r"\[\s*[\w.-]{1,128}\("
BARE = (
    _format(f"(?={_BARE_OBJECT})", bodies.bare_objects),
    _format(f"(?={_BARE_PYTHON})", bodies.python),
)

FRAME = lazy_pattern(
    r"</?(?:minimax:|seed:)?tool_calls?>|</?function_calls>|<tool_call\|>|<end_function_call>"
    r"|</tools>"
    rf"|<｜tool▁calls▁begin｜>|<｜tool▁calls?▁end｜>|</?{_DSML}(?:tool_|function_)?calls>"
    r"|<\|tool_calls_section_begin\|>(?:[^<]{1,80}(?=<\|tool_call_begin))?"
    r"|<\|(?:tool_calls_section_end|tool_call_end|python_end|eom_id|eot_id|end|call|return)\|>"
    r"|<\|(?:open|close)\|>(?:response|tools|message)<\|sep\|>"
    rf"|<\|start\|>assistant|{_CHANNEL}(?: ?<\|constrain\|>\w+)?<\|message\|>"
)
"""Markup around calls, which says nothing itself."""

CHANNELS = ("<|channel|>", "<|start|>")
"""A reply that begins so is gpt-oss's, and has markup around its answer too."""

MARKERS = (
    *CHANNELS, "<tool_call>", "<tool_calls>", "<minimax:tool_call>", "<seed:tool_call>",
    "<tools>", "<function=", "<function_calls>", "<invoke name=", "[TOOL_CALLS]",
    "<｜tool▁call", "<｜DSML｜", "<|tool_call", "<|python_", "<|open|>", "<|close|>",
    "<|end|>", "<|return|>", "<start_function_call>", "```tool_c", "to=functions.",
)  # fmt: skip
"""Whatever can come first in the markup of a call begins with one of these."""

START = lazy_pattern(
    "|".join(map(re.escape, MARKERS)) + f"|(?P<bare>{_BARE_OBJECT}|{_BARE_PYTHON})"
)
