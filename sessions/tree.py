"""Reading one branch of the tree of entries."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from .database import Database
from .messages import Message, Route
from .rows import Session, decode_message

_BATCH = 256
_LINE = (
    "WITH RECURSIVE line(id) AS (SELECT ?1 UNION ALL"
    " SELECT parent FROM line JOIN entries USING (id) WHERE parent < id LIMIT ?2) "
)
ROW = "SELECT id, parent, CAST(role AS BLOB), CAST(message AS BLOB) "


class Entry(Struct, frozen=True, gc=False):
    id: int
    parent: int | None
    message: Message


def ancestors(db: Database, head: int | None, limit: int = -1) -> Iterator[Entry]:
    """`head` and the entries before it, newest first. Few rows are held undecoded at a time."""
    routes: dict[Route, Route] = {}
    sql = _LINE + ROW + "FROM line CROSS JOIN entries USING (id)"
    oldest = None
    while head is not None and limit:
        rows = db.run(sql, head, min(limit, _BATCH) if limit > 0 else _BATCH)
        if not rows or (oldest and head >= oldest):
            if oldest:
                raise db.damaged(f"the entries before {oldest} are missing")
            return
        limit -= len(rows)
        rows.sort()
        while rows:
            oldest, head, role, data = rows.pop()
            message = decode_message(data, role)
            if origin := message.origin:
                message = replace(message, origin=routes.setdefault(origin, origin))
            yield Entry(oldest, head, message)


def length(db: Database, head: int | None) -> int:
    sql = _LINE + "SELECT count(*) FROM line CROSS JOIN entries USING (id) WHERE role != 'summary'"
    return int(db.value(sql, head, -1))


def tips(db: Database, session: Session) -> list[int]:
    """The last entry of each of the session's branches, oldest first."""
    sql = (
        "SELECT id FROM entries WHERE session = ?1 UNION SELECT ?2 WHERE ?2 "
        "EXCEPT SELECT parent FROM entries WHERE session = ?1 ORDER BY 1"
    )
    return [tip for (tip,) in db.run(sql, session.key, session.base)]
