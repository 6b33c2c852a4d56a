"""Telling a call that a model makes from one that it only shows."""

import re

from ...base.patterns import lazy_pattern

_LINE_CHARS = 2000
_FENCE = lazy_pattern(r"[\s>]*(?:(?:[-*+]|\d+[.)])\s+)?(`{3,}(?!.*`)|~{3,})(.*)")
_CODE_SPAN = lazy_pattern(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)")
_SET_OFF = lazy_pattern(r"""^\s*>|^\s*\|.*\|\s*$|(?:(?:^|\s)["'“‘«(]|<code>|<pre>|<!--\s*)$""")
_SENTENCE_END = lazy_pattern(r"(?<!e\.g)(?<!i\.e)[.!?。]\s+|\n")
_INTENT = lazy_pattern(
    r"(?i)\b(?:let me|let['’]s|I['’]ll|I will|I(?: am|['’]m) going to|I need to|I should)\b"
    r"(?! (?:not|never|show|explain|illustrate|demonstrate|quote|give)\b)"
)
_SHOWING = lazy_pattern(
    r"(?i)\b(?:examples?|for instance|e\.g|samples?|such as|like(?: this| so)?\W*$|looks? like"
    r"|would|could|might|you (?:can|may|write|use|send)|format|syntax|template|how (?:to|a|you)"
    r"|says?|said|contain(?:s|ed)|reads|shows|wrote|writes|written|emits?|quot(?:e|es|ed|ing)"
    r"|never|do not|don['’]t|won['’]t|will not|not (?:run|going))\b|例如|示例"
)
_DISOWNED = lazy_pattern(
    r"(?i)\b(?:(?:is|was|['’]s) (?:just |only )?an example|here(?: is|['’]s) an example"
    r"|(?:not|won['’]t) (?:going to |actually )?(?:run|execut|call)\w* (?:it|this|that))\b"
)
_ABOUT_CALLS = lazy_pattern(
    r"(?i)\b(?:(?:an|one|another|for) example(?:\W*$| (?:of|call)\b)"
    r"|(?:how|what) (?:an? |the |such an? )?(?:\S+ )?(?:tool|function)[ -]calls?\b"
    r"|(?:this|here|below|that)(?: is|['’]s) the (?:\S+ )?(?:format|syntax)\b)"
)
_GOES_ON = lazy_pattern(r"\s*[.,;)]|.*[.!?:]\s*$|(?:\s+\S+){3}")


class Prose:
    """Follows a text as it grows, to say what stands before its end."""

    def __init__(self) -> None:
        self.line = ""
        self._fence = ""
        self._earlier = ""
        """The last line before this one that is not blank."""
        self._after_blank = self._gave_example = False

    def add(self, text: str) -> None:
        *lines, rest = (self.line + text).split("\n")
        self.line = rest[-_LINE_CHARS:]
        for line in lines:
            if fence := _FENCE.match(line[:_LINE_CHARS]):
                if not self._fence:
                    self._fence = fence[1]
                elif fence[1].startswith(self._fence) and not fence[2].strip():
                    self._fence = ""
            self._after_blank = not line.strip()
            if not self._after_blank:
                self._earlier = line[-_LINE_CHARS:]

    @property
    def in_code(self) -> bool:
        """In a fence, between backticks or quotation marks, or in a block that is set off."""
        new_block = self._earlier and (self._after_blank or self._earlier.endswith(":"))
        indented = new_block and self.line.startswith(("    ", "\t")) and not self.line.strip()
        return bool(
            self._fence
            or indented
            or "`" in _CODE_SPAN.sub("", self.line)
            or _SET_OFF.search(self.line)
            or _FENCE.match(self.line)
        )

    @property
    def _lead(self) -> str:
        return self.line.strip() or self._earlier.strip()

    @property
    def allows_bare_call(self) -> bool:
        """Without tags, a call must open the reply, or follow a line that announces an act."""
        if self._lead.endswith(("</think>", "[/THINK]")):
            return True
        return not self.line.strip() and (not self._earlier or bool(_INTENT.search(self._lead)))

    def shows_example(self, after: str) -> bool:
        """Whether a call here, with `after` behind it, is being talked about.

        After one such, so is any other that the model does not announce as its own act.
        """
        self._gave_example = self._shows_example(after)
        return self._gave_example

    def _shows_example(self, after: str) -> bool:
        sentence = _SENTENCE_END.split(self._lead)[-1]
        leads_in = bool(sentence) and not sentence.endswith((*".!?。>", "[/THINK]"))
        if _DISOWNED.search(sentence) or _DISOWNED.search(after[:200]):
            return True
        hinted = self._gave_example or (leads_in and _SHOWING.search(sentence))
        if _ABOUT_CALLS.search(sentence) or (hinted and not _INTENT.search(sentence)):
            return True
        rest = after.partition("\n")[0]
        if re.match(r" +(?:is|are|would|will|means|calls|runs|tells)\b", rest):
            return True
        return leads_in and bool(self.line.strip() and _GOES_ON.match(rest))
