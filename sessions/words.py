"""What goes into the search index for a piece of text."""

import re
from functools import cache
from unicodedata import normalize


@cache
def _unspaced() -> re.Pattern[str]:
    """Scripts written without spaces: Thai and Lao, kana, ideographs, and Hangul."""
    return re.compile(
        r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]+"
    )


def indexed(text: str) -> str:
    """`text` without accents, and with each character of an unspaced script as a word.

    A change here needs a migration that rebuilds the indexes.
    """
    if text.isascii():
        return text
    # SQLite itself takes accents off Latin letters only.
    text = normalize("NFC", re.sub(r"[\u0300-\u036f]", "", normalize("NFD", text)))
    return _unspaced().sub(lambda m: f" {' '.join(m[0])} ", text)
