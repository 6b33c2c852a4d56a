"""Turning a call with slips into the call that it can only mean.

An argument is dropped only if it changes nothing. One that is not understood stays, so that the
call is refused.
"""

import re
import shlex
from collections.abc import Sequence
from typing import Any

from sessions.jsontext import MALFORMED, Json, as_object, dumps
from sessions.messages import ToolCall

from . import almost_json, registry
from .aliases import folded, tool_named
from .coercion import coerced

_PATH = "file_path file filename target_file absolute_path relative_path"
_FOLDER = "dir directory dir_path folder target_directory"
_OTHER_NAMES = {
    "read_file": {
        "path": f"{_PATH} {_FOLDER}",
        "offset": "start_line line_start from_line",
        "limit": "max_lines num_lines line_count",
    },
    "write_file": {"path": _PATH, "content": "contents text file_text file_content data"},
    "edit_file": {
        "path": _PATH,
        "old": "old_string old_str old_text old_content search find",
        "new": "new_string new_str new_text new_content replace replacement",
        "replace_all": "allow_multiple all",
        "edits": "replacements",
    },
    "apply_patch": {"patch": "input patch_text diff"},
    "shell": {
        "command": "cmd script",
        "cwd": f"workdir working_dir working_directory {_FOLDER}",
        "background": "run_in_background is_background",
    },
    "grep": {
        "pattern": "query regex",
        "path": f"{_PATH} {_FOLDER}",
        "glob": "include include_pattern file_pattern file_glob",
        "ignore_case": "-i case_insensitive",
        "context": "-C context_lines",
    },
    "glob": {"pattern": "glob glob_pattern file_pattern", "path": _FOLDER},
    "delegate": {"task": "prompt goal", "agent": "subagent_type"},
    "job": {"number": "id job job_id job_number"},
    "skill": {"name": "skill skill_name"},
}
_REMARKS = {"description", "explanation", "justification", "reason", "thought"}
_AS_WE_DO_ANYWAY: dict[str, tuple[Any, ...]] = {
    "background": (False,),
    "run_in_background": (False,),
    "is_background": (False,),
    "requires_approval": (False,),
    "dry_run": (False,),
    "append": (False,),
    "overwrite": (True,),
    "encoding": ("utf-8", "utf8", "UTF-8"),
    "expected_replacements": (1,),
    "output_mode": ("content",),
    "-n": (True,),
    "multiline": (False,),
    "literal": (False,),
    "subagent_type": ("general-purpose", "general"),
}
_EDITORS = {"strreplaceeditor", "strreplacebasededittool", "texteditor"}
"""Tools that are several of ours in one: their `command` says which."""
_WRAPPERS = ("arguments", "parameters", "args", "input")
_PATCH_COMMAND = re.compile(
    r"(?s)apply_?patch *<<-? *(['\"]?)(\w+)\1\n(.*\*\*\* End Patch)\s+\2\s*"
)
_TIMEOUTS = {"timeout_ms": 1000, "timeoutMs": 1000, "timeout_seconds": 1, "timeout_secs": 1}
_LONGEST_SECONDS = 86_400


def _renamed(tool: str, raw: Json, known: Sequence[str]) -> Json:
    meant = {folded(name): name for name in known}
    for name, others in _OTHER_NAMES.get(tool, {}).items():
        if name in known:
            meant = {**dict.fromkeys(map(folded, others.split()), name), **meant}
    result = {name: value for name, value in raw.items() if name in known}
    for name, value in raw.items():
        if name in known or value is None or value in _AS_WE_DO_ANYWAY.get(name, ()):
            continue
        ours = meant.get(folded(name))
        if ours and result.get(ours) in (None, value):
            result[ours] = value
        elif name not in _REMARKS and (tool, name) != ("edit_file", "instruction"):
            result[name] = value
    return result


def _shell(raw: Json, foreign: bool) -> None:
    words = raw.get("command")
    if isinstance(words, list) and all(isinstance(word, str) for word in words):
        script = len(words) == 3 and words[0] == "bash" and words[1] in ("-c", "-lc")
        raw["command"] = words[-1] if script or len(words) == 1 else shlex.join(words)
    # Seconds that we worked out are a float, so mending a call twice changes nothing.
    if isinstance(timeout := raw.get("timeout"), int):
        half_hours = timeout % 1800 == 0 and not foreign
        is_round = timeout % 1000 == 0 and timeout >= (1000 if foreign else 5000)
        if timeout > _LONGEST_SECONDS or (is_round and not half_hours):
            raw["timeout"] = timeout / 1000
    for name, per_second in _TIMEOUTS.items():
        amount = coerced(raw.get(name), {"type": "number"}, {})
        if isinstance(amount, int | float) and "timeout" not in raw:
            raw["timeout"] = amount / per_second
            del raw[name]


def _read_file(raw: Json, foreign: bool) -> None:
    if foreign and not raw:  # Another client's tool for listing.
        raw["path"] = "."
    match raw:
        case {"view_range": [int(first), int(last)]} if not {"offset", "end_line"} & set(raw):
            raw.update(offset=first, end_line=last)
            del raw["view_range"]
    for name in ("end_line", "endLine", "line_end", "to_line"):
        first, last = raw.get("offset") or 1, coerced(raw.get(name), {"type": "integer"}, {})
        if isinstance(first, int) and isinstance(last, int) and "limit" not in raw:
            if last >= first:
                raw["limit"] = last - first + 1
            if last >= first or last == -1:
                del raw[name]


def _edit_file(raw: Json, _: bool) -> None:
    edits = coerced(raw.get("edits"), {"type": "array", "items": {"type": "object"}}, {})
    if isinstance(edits, list) and all(isinstance(edit, dict) for edit in edits):
        raw["edits"] = [_renamed("edit_file", e, ("old", "new", "replace_all")) for e in edits]
        if len(edits) == 1 and not set(raw) & set(raw["edits"][0]):
            raw.update(raw.pop("edits")[0])


def _grep(raw: Json, _: bool) -> None:
    if isinstance(raw.get("case_sensitive"), bool) and "ignore_case" not in raw:
        raw["ignore_case"] = not raw.pop("case_sensitive")


def _todo(raw: Json, _: bool) -> None:
    items = raw.get("items")
    if isinstance(items, list) and "todos" not in raw and any(isinstance(i, dict) for i in items):
        raw["todos"] = raw.pop("items")


_CONVERSIONS = {
    "todo": _todo,
    "shell": _shell,
    "read_file": _read_file,
    "edit_file": _edit_file,
    "grep": _grep,
}


def _arguments(text: str) -> Json | None:
    if text.lstrip().startswith("*** Begin Patch"):
        return {"patch": text}
    value = almost_json.read(text) if text.strip() else {}
    if isinstance(value, str):  # Encoded twice.
        value = almost_json.read(value)
    return value if isinstance(value, dict) else None


def _unwrapped(raw: Json, name: str, schema: Json) -> Json:
    """The arguments out of a whole call that was given as the arguments."""
    if set(raw) & set(schema.get("properties") or raw):
        return raw
    for wrapper in _WRAPPERS:
        inner = coerced(raw.get(wrapper), {"type": "object"}, {})
        if isinstance(inner, dict) and raw in (
            {wrapper: raw[wrapper]},
            {"name": name, wrapper: raw[wrapper]},
        ):
            return inner
    return raw


def _patch_in(raw: Json) -> str | None:
    """Models that know `apply_patch` as a program run it through the shell."""
    match raw:
        case {"command": str(command), **rest} if not rest.get("cwd"):
            if heredoc := _PATCH_COMMAND.fullmatch(command):
                return heredoc[3]
            if command.startswith("apply_patch '*** Begin Patch"):
                words = shlex.split(command) if command.endswith("'") else []
                return words[1] if len(words) == 2 else None
    return None


def _mended(call: ToolCall, tools: Sequence[Json]) -> ToolCall:
    schemas = {tool["name"]: tool.get("parameters") or {} for tool in tools}
    raw, name = _arguments(call.arguments), tool_named(call.name, schemas)
    if not name and raw and folded(call.name) in _EDITORS:
        name = tool_named(str(raw.pop("command", "")), schemas)
    if not name or raw is None:
        return ToolCall(call.id, name or call.name, call.arguments)
    if tool := registry.tools().get(name):
        schema = tool.schema()["parameters"]
        raw = _renamed(name, _unwrapped(raw, call.name, schema), tool.argument_names)
        raw = coerced(raw, schema, schema)
        if convert := _CONVERSIONS.get(name):
            convert(raw, name != call.name)
        if name == "shell" and tool_named("apply_patch", schemas) and (patch := _patch_in(raw)):
            name, raw = "apply_patch", {"patch": patch}
    else:
        raw = coerced(_unwrapped(raw, call.name, schemas[name]), schemas[name], schemas[name])
    same = dumps(raw) == dumps(as_object(call.arguments))
    return ToolCall(call.id, name, call.arguments if same else dumps(raw))


def mended(call: ToolCall, tools: Sequence[Json]) -> ToolCall:
    """`call` as it is if it has no slip, or none that can be mended. `tools` are those on offer."""
    try:
        return _mended(call, tools)
    except (*MALFORMED, RecursionError):  # The arguments and a server's schema can be anything.
        return call
