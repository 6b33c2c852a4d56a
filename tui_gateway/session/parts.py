"""What a run works with: the parts that its session keeps, and those made from today's config."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import msgspec

from sessions.messages import Route, Usage

from .. import protocol as p
from ..base.paths import Paths
from ..config.schema import Config
from ..config.secrets import Secrets
from ..executors.interface import RunContext
from ..executors.memo import Memo
from ..executors.registry import Executors
from ..executors.toolbox import Toolbox
from ..policy.consent import Consent
from ..policy.gate import Gate
from ..providers.backends import Backends
from ..tools.definitions import Definition
from ..tools.mcp.connection import Connection
from ..tools.session_tools import SessionTools
from .history import History
from .pinning import places_for
from .undo.tracker import Tracker

Delegate = Callable[[str, Callable[[str], None], Definition | None], Awaitable[str]]


class SessionParts(msgspec.Struct, kw_only=True):
    """What a session's runs share, and hand on from one to the next."""

    history: History
    paths: Paths
    backends: Backends
    emit: p.Emit
    model_hint: str
    """The model that the session had when it was opened."""
    try_now: asyncio.Event | None
    """Set to cut a wait short. None where runs do not wait out an outage."""
    tools: SessionTools
    executors: Executors = msgspec.field(default_factory=Executors)
    memo: Memo
    warnings_given: set[str] = set()
    reload_tools: bool = False
    """The next pin takes the MCP servers' tools as they are by then."""


class RunParts:
    def __init__(
        self, parts: SessionParts, config: Config, cwd: Path, consent: Consent,
        connections: Sequence[Connection], delegate: Delegate,
    ) -> None:  # fmt: skip
        self._parts, self._config = parts, config
        self.usage = Usage()
        self.secrets = secrets = Secrets(config)
        outputs = parts.history.store.quick.output_folders(parts.history.session.id)
        self.places = places = places_for(parts.paths, config, cwd, *outputs)
        self.tracker = Tracker(
            parts.history, places, secrets, parts.emit, lambda text: self.context.warn_once(text)
        )
        self.toolbox = Toolbox(
            gate=self.new_gate(consent),
            secrets=secrets,
            children=parts.backends.children,
            output_folder=outputs[0],
            skills={},
            servers=connections,
            checkpoint=self.tracker.checkpoint,
            watcher=self.tracker,
            delegate=delegate,
            session=parts.tools,
        )
        self.context: RunContext = RunContext(
            config=config,
            secrets=secrets,
            backends=parts.backends,
            toolbox=self.toolbox,
            emit=parts.emit,
            count_usage=self._count,
            warnings_given=parts.warnings_given,
        )

    def new_gate(self, consent: Consent) -> Gate:
        children, settings = self._parts.backends.children, self._parts.paths.settings
        return Gate(self._config, self.places, consent, self.secrets, children, settings)

    def _count(self, route: Route, usage: Usage) -> None:
        self.usage += usage
        history = self._parts.history
        before = history.session.usage
        total = before.get(route.label, Usage()) + usage
        history.update_soon(usage={**before, route.label: total})
