"""Reading trees of entries, against the plain way: every branch from its root."""

import random

import pytest

from sessions import records
from sessions.branches import endings
from sessions.erase import erase
from sessions.messages import Message, Route
from sessions.search import search
from sessions.store import Session


def messages(rng, count):
    roles = ("user", "assistant", "tool", "summary")
    return [Message(rng.choice(roles), rng.choice(["", f"m{rng.random()}"])) for _ in range(count)]


def said(store, head):
    return [entry.message for entry in store.branch(head)]


@pytest.mark.parametrize("seed", range(5))
def test_an_export_and_the_tree_agree_with_each_branch_read_alone(home, seed):
    store, session, rng, ids = home.store(), Session(), random.Random(seed), [None]
    store.create(session)
    for _ in range(30):
        ids += store.insert(session, rng.choice(ids), messages(rng, rng.choice([1, 3, 3, 300])))
    store.move_head(session, rng.choice(ids))
    tips = store.tips(session)
    for tip, ending in endings(store.db, tips).items():
        line = said(store, tip)
        last = {m.role: m.content for m in line[-200:] if m.content}
        assert ending.length == sum(m.role != "summary" for m in line)
        assert (ending.prompt, ending.reply) == (last.get("user", ""), last.get("assistant", ""))
    record = records.load(store, session)
    record.session = Session()
    records.save(store, record)
    assert sum(len(b.messages) for b in record.branches) + len(record.messages) == len(ids) - 1
    copies = [said(store, tip) for tip in store.tips(record.session)]
    assert len(copies) == len(tips) and all(said(store, tip) in copies for tip in tips)


@pytest.mark.parametrize("seed", range(5))
def test_forks_of_forks_stay_whole_whatever_the_order_of_deletes(home, seed):
    store, sessions, rng = home.store(), [Session()], random.Random(seed)
    store.create(sessions[0])
    for _ in range(15):
        store.append(sessions[-1], messages(rng, 5))
        source = rng.choice(sessions[-3:])
        sessions.append(store.fork(source, rng.choice(store.branch(source.head)[-7:]).id))
    lines = {session.id: said(store, session.head) for session in sessions}
    rng.shuffle(sessions)
    while sessions:
        erase(store, sessions.pop())
        assert all(said(store, session.head) == lines[session.id] for session in sessions)
    assert not store.db.run("SELECT 1 FROM entries UNION SELECT 1 FROM state")


def test_a_long_branch_shares_one_route_and_is_searched_from_end_to_end(home):
    store, session = home.store(), Session()
    store.create(session)
    route = Route("lab", "m")
    store.append(session, [Message("assistant", f"n{n}x", origin=route) for n in range(9000)])
    assert len({id(message.origin) for message in said(store, session.head)}) == 1
    for n in (0, 4094, 4095, 8999):
        assert [hit.entry for hit in search(store, f"n{n}x")] == [n + 1]
