"""Keeping what may be a call off the screen, while the rest streams."""

import re

from ...base.patterns import lazy_pattern
from .formats import FRAME, MARKERS, START, TAGGED
from .prose import Prose

_PREFIXES = {marker[:size] for marker in MARKERS for size in range(1, len(marker))}
_UNFINISHED = lazy_pattern(
    r"(?=[<\[{`])(?:"
    + "|".join(map(re.escape, sorted(_PREFIXES)))
    + r"""|\[\s{0,16}[\w.-]{0,128}|(?:\[\s{0,16})?\{\s{0,16}(?:["']\w{0,10})?)\Z"""
)
_HAS_NO_OPENING = frozenset("<[{`").isdisjoint
_HEAD_CHARS = 240
"""Within this many characters of a marker, it is clear whether a call begins there."""


class Screen:
    """Once a call seems to begin, the rest is held: only the whole reply can tell."""

    def __init__(self) -> None:
        self.shown: list[str] = []
        self.held: list[str] = []
        self._in_call = False
        self._prose, self._followed = Prose(), 0
        self._begun = False

    def feed(self, piece: str) -> str:
        """What can be shown now."""
        if self._begun and not self.held and _HAS_NO_OPENING(piece):
            self.shown.append(piece)
            return piece
        self.held.append(piece)
        if self._in_call:
            return ""
        text, first = "".join(self.held), len(self.shown)
        if not self._begun:  # Only gpt-oss's first call can begin with a plain word.
            if "to=functions.".startswith(text.lstrip()) and len(text) < _HEAD_CHARS:
                return ""
            self._begun = True
        rest = self._show(text)
        self.held = [rest] if rest else []
        return "".join(self.shown[first:])

    def _show(self, text: str) -> str:
        """Returns what has to be held."""
        done = at = 0
        while marker := START.search(text, at):
            start, at = marker.span()
            self.shown.append(text[done:start])
            done = start
            self._prose.add("".join(self.shown[self._followed :]))
            self._followed = len(self.shown)
            if self._prose.in_code or (marker["bare"] and not self._prose.allows_bare_call):
                continue
            self._in_call = bool(marker["bare"]) or _begins_call(text, start)
            if self._in_call or len(text) - start < _HEAD_CHARS:
                return text[start:]
        unfinished = _UNFINISHED.search(text, max(at, len(text) - _HEAD_CHARS))
        end = unfinished.start() if unfinished else len(text)
        self.shown.append(text[done:end])
        return text[end:]


def _begins_call(text: str, at: int) -> bool:
    if any(one.head.match(text, at) for one in TAGGED):
        return True
    frame = FRAME.match(text, at)
    if frame is None:
        return False
    return "|" in frame[0] or bool(START.match(text[frame.end() :].lstrip()))
