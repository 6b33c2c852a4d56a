"""Requests about live sessions. `reports`, `library` and `providers` have the others."""

import traceback
from typing import Generic, Literal, TypeVar

from msgspec import Struct

from sessions.messages import Message

from .events import Notice
from .values import Approve, Choice, Overrides, Tagged, Ui

R = TypeVar("R")


class Request(Tagged, Generic[R], frozen=True):
    """Its answer is an `R`. One that fails raises HermesError."""


class Settings(Struct, frozen=True):
    ui: Ui
    config_file: str
    store_file: str
    skills_folder: str


class GetSettings(Request[Settings], frozen=True):
    pass


class LogError(Request[str], frozen=True):
    """Log a front end's own fault. The answer ends a sentence, and names the error and the log."""

    name: str
    """The exception's class."""
    stack: str
    """The traceback without any message, for when the keys to redact cannot be known."""
    details: str

    @classmethod
    def of(cls, error: BaseException) -> "LogError":
        stack = "".join(traceback.format_tb(error.__traceback__))
        return cls(type(error).__name__, stack, "".join(traceback.format_exception(error)))


class Opened(Struct, frozen=True):
    session: str
    notices: list[Notice]
    own_folder: str
    """The folder to offer: the session's own, where that still exists and is another."""


class Open(Request[Opened], frozen=True, kw_only=True):
    """Make a session live: `ref`, the folder's `latest`, or else a new one, which is not stored
    before its first prompt. One that is live already is left as it is."""

    cwd: str
    ref: str = ""
    """An id, a unique start of one, or a title."""
    latest: bool = False
    like: str = ""
    """For a new session: a live one whose route it takes."""
    choice: Choice = Choice()
    approve: Approve | None = None
    own_folder: Literal["offer", "use", "ignore"] = "offer"
    """What to do if it is stored under another folder than `cwd`."""
    attended: bool = True
    """Whether there is someone to ask for approvals."""
    overrides: Overrides = Overrides()
    patient: bool = False
    """Whether its runs wait out an outage."""
    in_window: bool = False
    """It has a composer, and queued text is kept on disk. A session that is live elsewhere is
    attached to, or where that fails, opened read-only."""
    attach: bool = False
    """Outside a window too, attach to a session that is live elsewhere instead of refusing it."""


class Preload(Request[None], frozen=True):
    """Do the slow parts of the first run ahead of it. No model is sent anything."""

    session: str


class Settle(Request[None], frozen=True):
    """Wait until no run is under way or queued."""

    session: str


class Save(Request[list[str]], frozen=True):
    """Write what the store lacks. The answer is the text of each message that it would not take."""

    session: str


class Close(Request[None], frozen=True):
    """End its run, and let go of it. One that is hosted elsewhere is merely left."""

    session: str


class CarryOn(Request[None], frozen=True):
    """The front end's terminal is gone. Answers once every session that is hosted here has
    finished its run and its queue, and has been closed. Meanwhile a call that needs approval waits
    for another window, and text that comes back is kept for one."""


class GetMessages(Request[list[Message]], frozen=True):
    """The branch up to and including `entry`, or the last `limit` messages of that."""

    entry: int
    limit: int | None = None
    session: str = ""
    """A live session that is on this branch. It reads the branch once, for its runs too."""
