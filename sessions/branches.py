"""Reading many branches, so that what they share is read once."""

from collections.abc import Sequence
from functools import cache

from msgspec import Struct

from .database import Database
from .rows import decode_message
from .tree import ROW, Entry

_LOOK_BACK = 200
_LINES = (
    "WITH RECURSIVE lines(id) AS (SELECT value FROM json_each(?) UNION"
    " SELECT parent FROM lines JOIN entries USING (id) WHERE parent < id) "
)


class Ending(Struct, frozen=True):
    """A branch's length, and the start of its last prompt and of its last reply."""

    length: int
    prompt: str
    reply: str


def _links(db: Database, ends: Sequence[int]) -> dict[int, tuple[int | None, str]]:
    """The parent and the role of every entry on the way to `ends`, oldest first."""
    links: dict[int, tuple[int | None, str]] = {}
    sql = _LINES + "SELECT id, parent, role FROM entries WHERE id IN lines ORDER BY id"
    for number, parent, role in db.each(sql, str(list(ends))):
        if parent is not None and parent not in links:
            raise db.damaged(f"the entries before {number} are missing")
        links[number] = parent, role
    return links


def _entry(db: Database, number: int) -> Entry | None:
    for _, parent, role, data in db.run(ROW + "FROM entries WHERE id = ?", number):
        return Entry(number, parent, decode_message(data, role))
    return None


def offshoot(db: Database, tip: int, known: dict[int, int]) -> list[Entry]:
    """The entries that lead to `tip` from the last of its ancestors that is `known`."""
    entries: list[Entry] = []
    number: int | None = tip
    while number is not None and number not in known:
        if not (entry := _entry(db, number)) or (entry.parent or 0) >= number:
            raise db.damaged(f"entries on the way to {tip} are missing")
        entries.append(entry)
        number = entry.parent
    return entries[::-1]


def endings(db: Database, ends: Sequence[int]) -> dict[int, Ending]:
    """For each of `ends`, in their order."""
    links = _links(db, ends)
    lengths: dict[int | None, int] = {None: 0}
    for number, (parent, role) in links.items():
        lengths[number] = lengths[parent] + (role != "summary")

    @cache
    def text(number: int) -> str:
        entry = _entry(db, number)
        return entry.message.content[:100] if entry else ""

    def last(wanted: str, number: int | None) -> str:
        for _ in range(_LOOK_BACK):
            if number is None:
                break
            parent, role = links[number]
            if role == wanted and text(number):
                return text(number)
            number = parent
        return ""

    return {
        end: Ending(lengths[end], last("user", end), last("assistant", end))
        for end in ends
        if end in links
    }
