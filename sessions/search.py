"""Ranked search over titles and message text. What is typed is text, never query syntax.

Every word has to occur in one title or one message. The index yields candidates newest first,
and only as many as the answer needs.
"""

import math
import re
import unicodedata
from collections.abc import Iterator

from msgspec import Struct

from .index import MESSAGES, TITLES
from .rows import decode_message
from .store import Session, Store
from .text import fold, printable
from .words import indexed

_PAGE = 400
_SESSIONS_RANKED = 4
"""How many sessions are ranked for each one asked for."""
_SNIPPET = 160
_LISTED = "NOT s.hidden AND (?2 IS NULL OR s.cwd = ?2)"


class Hit(Struct):
    session: Session
    entry: int | None
    snippet: str
    marks: list[tuple[int, int]]


class _Found(Struct):
    score: float = 0.0
    hits: int = 0
    entry: int | None = None
    text: str = ""


def terms(query: str) -> list[str]:
    words = unicodedata.normalize("NFC", printable(query)).split()
    return [word.strip("\"'“”") or word for word in words]


def marks(text: str, words: list[str]) -> list[tuple[int, int]]:
    if not words:
        return []
    pattern = "|".join(re.escape(fold(word)) for word in sorted(words, key=len, reverse=True))
    return [match.span() for match in re.finditer(pattern, fold(text))]


def search(store: Store, query: str, limit: int = 20, cwd: str | None = None) -> list[Hit]:
    words = terms(query)
    if not words or limit < 1:
        return []
    # The index drops punctuation, so a word that has some is checked against the text itself.
    literal = [fold(word) for word in words if not word.isalnum()]
    tokens = [word for word in words if any(map(str.isalnum, word))]
    exact = " ".join('"' + indexed(word).replace('"', '""') + '"' for word in tokens)
    found: dict[int, _Found] = {}
    for prefix, weight in (("", 1.0), ("*", 0.5)) if exact else (("", 1.0),):
        known = set(found)
        for key, entry, text in _candidates(store, exact + prefix, words, cwd, limit):
            if key in known or (literal and not all(word in fold(text) for word in literal)):
                continue
            best = found.setdefault(key, _Found())
            best.hits += 1
            score = weight * (10 if entry is None else _score(text, words))
            if entry is not None and (best.entry is None or score > best.score):
                best.entry, best.text = entry, text
            best.score = max(best.score, score)
            if len(found) > limit * _SESSIONS_RANKED:
                break
        if len(found) >= limit:
            break
    ranked = sorted(found, key=lambda k: -found[k].score - math.log1p(found[k].hits) / 2)
    return [
        _hit(session, found[key], words)
        for key in ranked[:limit]
        for session in store.select("key = ?", key)
    ]


def _score(text: str, words: list[str]) -> float:
    """Repeats count less and less, a short message more, and the words side by side most."""
    folded = fold(text[:20_000])
    repeats = sum(folded.count(fold(word)) for word in words) / len(words)
    together = len(words) > 1 and fold(" ".join(words)) in folded
    return 3 * repeats / (repeats + 0.5 + len(text) / 800) + together


def _candidates(
    store: Store, match: str, words: list[str], cwd: str | None, limit: int
) -> Iterator[tuple[int, int | None, str]]:
    """(session key, entry id or None for a title, text): titles, then messages, newest first."""
    yield from _titles(store, match, words, cwd, limit * _SESSIONS_RANKED)
    if match:
        sources = [
            (f"{table} w CROSS JOIN entries e ON e.id = w.rowid", f"{table} MATCH ?1", "w.rowid")
            for table in map(MESSAGES.table, MESSAGES.parts(store.db))
        ]
    else:  # Only symbols, which are not indexed.
        text = "iif(json_valid(e.message), json_extract(e.message, '$.content'), e.message)"
        sources = [("entries e", f"instr({text}, ?1)", "e.id")]
    # A session that has given a few hits is passed over, so one long session hides no others.
    plain = all(word.isalnum() for word in words)
    counts: dict[int, int] = {}
    below = 2**62
    while True:
        enough = str([key for key, count in counts.items() if count >= 8 and plain])
        rows: list[tuple[int, int, str, bytes]] = []
        while sources and len(rows) < _PAGE:
            entries, condition, order = sources[0]
            rows += store.db.run(
                f"SELECT e.session, e.id, e.role, CAST(e.message AS BLOB) FROM {entries} "
                f"CROSS JOIN sessions s ON s.key = e.session WHERE {condition} AND {_LISTED} "
                f"AND {order} < ?3 AND e.session NOT IN (SELECT value FROM json_each(?4)) "
                f"ORDER BY {order} DESC LIMIT ?5",
                *(match or words[0], cwd, below, enough, _PAGE - len(rows)),
            )
            below = rows[-1][1] if rows else below
            if len(rows) < _PAGE:
                del sources[0]
        for key, entry, role, data in rows:
            counts[key] = counts.get(key, 0) + 1
            if counts[key] <= 8 or not plain:
                yield key, entry, decode_message(data, role).content
        if not sources or (plain and len(counts) >= limit):
            return


def _titles(
    store: Store, match: str, words: list[str], cwd: str | None, limit: int
) -> list[tuple[int, None, str]]:
    select = "SELECT s.key, NULL, s.title FROM"
    if not match:
        sql = f"{select} sessions s WHERE instr(title, ?1) AND {_LISTED} ORDER BY key DESC LIMIT ?3"
        return store.db.run(sql, words[0], cwd, limit)
    rows: list[tuple[int, None, str]] = []
    for part in TITLES.parts(store.db):
        table = TITLES.table(part)
        rows += store.db.run(
            f"{select} {table} t CROSS JOIN sessions s ON s.key = t.rowid WHERE {table} MATCH ?1 "
            f"AND {_LISTED} ORDER BY t.rowid DESC LIMIT ?3",
            *(match, cwd, limit - len(rows)),
        )
    return rows


def _hit(session: Session, found: _Found, words: list[str]) -> Hit:
    text = unicodedata.normalize("NFC", " ".join(printable(found.text or session.title).split()))
    spans = marks(text, words)
    start = max(0, spans[0][0] - _SNIPPET // 4) if spans else 0
    snippet = ("…" if start else "") + text[start : start + _SNIPPET]
    if len(text) > start + _SNIPPET:
        snippet += "…"
    return Hit(session, found.entry, snippet, marks(snippet, words))


def prompts(store: Store, limit: int) -> list[str]:
    """What was typed in any session, newest first, without repeats."""
    sql = "SELECT CAST(message AS BLOB) FROM entries WHERE role = 'user' ORDER BY id DESC LIMIT ?"
    typed = (decode_message(data, "user").content for (data,) in store.db.each(sql, limit))
    return list(dict.fromkeys(filter(None, typed)))
