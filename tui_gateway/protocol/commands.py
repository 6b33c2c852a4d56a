"""What a front end may tell a session. One that is refused raises HermesError."""

from typing import Literal

from .servers import McpServer
from .values import Approve, Choice, Tagged, Verdict

Cause = Literal["user", "hangup", "terminated", "closed", "withdrawn"]
_WHY: dict[Cause, str] = {
    "user": "Cancelled by the user.",
    "hangup": "Stopped by a hangup: the terminal or its connection went away.",
    "terminated": "Stopped because the process was told to terminate.",
    "closed": "Stopped because the session was closed.",
    "withdrawn": "Stopped because the editor withdrew the request or went away.",
}


class Prompt(Tagged, frozen=True):
    """During a run it enters at the next tool boundary, or with `later`, after the run."""

    text: str
    attached: str = ""
    """Text that goes with the prompt but was not typed, so `@` in it mentions nothing."""
    images: tuple[str, ...] = ()
    later: bool = False

    @property
    def whole(self) -> str:
        return "\n\n".join(filter(None, (self.text, self.attached)))


class Typing(Tagged, frozen=True):
    """The user is writing a prompt, so the history may be made ready meanwhile."""


class RunShell(Tagged, frozen=True):
    command: str


class Interrupt(Tagged, frozen=True):
    cause: Cause = "user"

    @property
    def why(self) -> str:
        """What is recorded for a call that it stops."""
        return _WHY[self.cause]


class Answer(Tagged, frozen=True):
    approval: int
    verdict: Verdict
    reason: str = ""
    rules: tuple[str, ...] | None = None
    """The rules to grant, where the user has edited those that were offered."""


class Reply(Tagged, frozen=True):
    """The answer to a `QuestionAsked`: a choice's text, or any other. "" declines to answer."""

    question: int
    text: str


class MoveToBackground(Tagged, frozen=True):
    """Make a job of the command that the run is waiting for. Refused if there is none."""


class StopJob(Tagged, frozen=True):
    number: int


class Choose(Tagged, frozen=True):
    choice: Choice


class SetApproval(Tagged, frozen=True):
    mode: Approve


class Compact(Tagged, frozen=True):
    focus: str = ""


class Rewind(Tagged, frozen=True):
    """Take back the prompt at `position` and all after it."""

    position: int
    conversation: bool = True
    files: bool = True


class Retry(Tagged, frozen=True):
    pass


class Redo(Tagged, frozen=True):
    """Take back the last `Rewind`."""


class Review(Tagged, frozen=True):
    """Have a sub-agent that can only read review the changes."""

    focus: str = ""


class Continue(Tagged, frozen=True):
    """Pick up a run that was cut short."""


class TryNow(Tagged, frozen=True):
    """Stop waiting for the next try at a provider, and make it."""


class Checkout(Tagged, frozen=True):
    entry: int


class Rename(Tagged, frozen=True):
    title: str


class MoveTo(Tagged, frozen=True):
    folder: str


class Reload(Tagged, frozen=True):
    """Restart this session's MCP servers, and pin their tools afresh."""


class UseServers(Tagged, frozen=True):
    """MCP servers that an editor brings along, besides those in the config."""

    servers: dict[str, McpServer]


Command = (
    Prompt | RunShell | Interrupt | Answer | Choose | SetApproval | Compact | Rewind | Retry
    | Checkout | Rename | MoveTo | Reload | UseServers | Continue | TryNow | Redo | Review
    | Reply | MoveToBackground | StopJob | Typing
)  # fmt: skip
