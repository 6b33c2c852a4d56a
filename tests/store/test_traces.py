"""After a delete, no file holds a byte of what the session ever stored."""

import gzip
import random
import re
from contextlib import closing
from pathlib import Path

import pytest

from sessions import health, index, records, traces
from sessions.checkpoints import Journal
from sessions.erase import erase
from sessions.messages import Message
from sessions.search import search
from sessions.store import Session, Store, draft_name

from ..support.home import exchange

FORMAT_1 = Path(__file__).with_name("samples") / "format-1.db.gz"


def marks_in(data):
    return set(re.findall(r"zq(\d{5}|[a-h])zq", data.decode("latin-1")))


class World:
    """Sessions in random use. Each text has the mark of the session or the message that it is for."""

    def __init__(self, store, seed):
        self.store, self.rng = store, random.Random(seed)
        self.sessions, self.lines, self.pins, self.drafts, self.made = {}, {}, {}, {}, 0

    def new_mark(self):
        self.made += 1
        return f"{self.made:05}"

    def text(self, mark, sizes=(1, 3, 10, 30, 100, 400)):
        """The index leaves out the start that a word shares with the last, so the mark is twice."""
        return f"{mark}zq{mark}zq " * self.rng.randint(1, self.rng.choice(sizes))

    def start(self, source=None):
        mark = self.new_mark()
        if source:
            line = self.store.branch(self.sessions[source].head)
            line = line[: self.rng.randint(0, len(line))]
            head = line[-1].id if line else None
            session = self.store.fork(self.sessions[source], head, self.text(mark, [3]))
            self.lines[mark] = self.lines[source][: len(line)]
        else:
            session = Session(title=self.text(mark, [3]))
            self.store.create(session)
            self.lines[mark] = []
        self.sessions[mark] = session
        self.pin(mark)

    def pin(self, mark):
        self.pins[mark] = f"pin{mark}:{self.text(mark)}"
        self.store.set_pin(self.sessions[mark], self.pins[mark])

    def talk(self, mark):
        texts = [self.text(self.new_mark()) for _ in range(self.rng.choice([1, 2, 2, 30]))]
        self.store.append(self.sessions[mark], [Message("assistant", text) for text in texts])
        self.lines[mark] += texts

    def stream(self, mark):
        piece = Message("assistant", reasoning=self.text(mark))
        self.store.add_partial(self.sessions[mark], piece)

    def drop(self, mark):
        self.store.drop_partial(self.sessions[mark])

    def draft(self, mark):
        self.drafts[mark] = self.rng.choice(["", self.text(mark), self.text(mark)])
        self.store.remember(draft_name(self.sessions[mark]), self.drafts[mark])

    def rename(self, mark):
        self.store.rename(self.sessions[mark], self.text(mark, [3, 50]))

    def delete(self, mark):
        erase(self.store, self.sessions.pop(mark))

    def step(self):
        actions = [self.talk, self.talk, self.stream, self.drop, self.draft, self.rename, self.pin]
        self.rng.choice([*actions, self.start])(self.rng.choice(list(self.sessions)))

    def living_marks(self):
        said = (text[:5] for mark in self.sessions for text in self.lines[mark])
        return {*self.sessions, *said}

    def check_survivors(self):
        for mark, session in self.sessions.items():
            assert [e.message.content for e in self.store.branch(session.head)] == self.lines[mark]
            assert self.store.pin(session) == self.pins[mark]
            assert self.store.recall(draft_name(session)) == self.drafts.get(mark, "")
            for text in [session.title, *self.lines[mark][-1:]]:
                assert search(self.store, text.split()[0])


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(index.MESSAGES, "size", 200)
    monkeypatch.setattr(index.TITLES, "size", 16)


@pytest.mark.parametrize("seed", [0, 1, 6])
def test_nothing_of_a_deleted_session_is_left_in_any_file(home, small_parts, seed):
    world = World(home.store(), seed)
    for _ in range(25):
        world.start()
    for _ in range(250):
        world.step()
    for _ in range(25):
        for _ in range(12):
            world.step()
        world.delete(world.rng.choice(list(world.sessions)))
        data = home.on_disk()
        assert marks_in(data) == world.living_marks()
        # A second copy of a row would be the trace of a later delete.
        starts = re.findall(rb'"content":"\d{5}zq|pin\d{5}:', data)
        assert len(starts) == len(set(starts))
    world.check_survivors()
    assert health.damage(world.store) == []


def test_a_store_of_the_first_release_opens_whole_and_its_deletes_leave_nothing(home, monkeypatch):
    monkeypatch.setattr(index.MESSAGES, "size", 30)
    monkeypatch.setattr(index.TITLES, "size", 4)
    (home.folder / "sessions.db").write_bytes(gzip.decompress(FORMAT_1.read_bytes()))
    store = home.store()
    assert store.db.value("PRAGMA user_version") == 2  # Keeping the half-streamed reply is a write.
    assert store.branch(store.find("old-h").head)[-1].message.content == "zqhzqhalf"
    store.rename(store.find("old-g"), "renamed")
    assert [hit.session.id for hit in search(store, "renamed")] == ["old-g"]
    assert not search(store, "zqgzqtitle")

    def kept(session):
        record = records.load(store, session)
        steps = Journal(store, session.id).steps(store, [e.id for e in store.branch(session.head)])
        assert record.pin and len(steps) == 6
        return record, steps, store.recall(draft_name(session))

    before = {name: kept(store.find(f"old-{name}")) for name in "bcdefgh"}
    for name in "bcdefgh":
        assert name in marks_in(home.on_disk())
        erase(store, store.find(f"old-{name}"))
        del before[name]
        assert marks_in(home.on_disk()) == {"a", *before}
        for other, was in before.items():
            assert kept(store.find(f"old-{other}")) == was
            assert [hit.session.id for hit in search(store, f"zq{other}zqreply")] == [
                f"old-{other}"
            ]
    erase(store, store.find("old-a"))
    assert len(kept(store.find("a fork"))[0].messages) == 12
    erase(store, store.find("a fork"))
    assert not marks_in(home.on_disk()) and health.damage(store) == []


def test_reading_a_store_of_the_first_release_does_not_change_it(home):
    path, data = home.folder / "sessions.db", gzip.decompress(FORMAT_1.read_bytes())
    path.write_bytes(data)
    with closing(Store(path, recover=False)) as store:
        assert len(records.load(store, store.find("old-b")).messages) == 12
        assert search(store, "zqbzqreply") and health.damage(store) == []
    assert path.read_bytes() == data


def test_a_delete_that_is_cut_short_is_finished_at_the_next_start(home, small_parts, monkeypatch):
    home.load(
        {"id": "long", "title": "t", "messages": exchange(*["zqlongzq"] * 500)},
        {"id": "other", "title": "t", "messages": exchange(*["zqotherzq"] * 1500)},
    )
    with monkeypatch.context() as patch, closing(Store(home.folder / "sessions.db")) as store:
        patch.setattr(traces, "finish", lambda _: None)
        erase(store, store.find("long"))
    assert b"longzq" in home.on_disk()
    home.store()
    assert b"longzq" not in home.on_disk()


def test_a_delete_writes_no_more_beside_ten_times_the_messages(home, small_parts):
    def changes(name, count):
        home.load(*({"id": f"{name}{n}", "messages": exchange(*"ab" * 100)} for n in range(count)))
        store = home.store()
        erase(store, store.find(f"{name}1"))
        return store.db.value("SELECT total_changes()")

    few = changes("a", 3)
    assert changes("b", 30) < 1.5 * few
