"""Work for the next run that is done while the user types, with the parts that a run would have.

Nothing is shown or stored: whatever there is to tell is left for that run to find and tell.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from sessions.errors import HermesError

from ..config.schema import Config
from ..executors.chain import Target
from ..executors.conversation import Conversation
from ..executors.direct_request import request_for
from ..policy.consent import Consent
from ..prompt.pin import Pin
from ..tools.mcp.connection import Connection
from ..wire.transport import WIRES
from .parts import RunParts, SessionParts
from .pinning import due_pin, stored_pin


async def _refuse(*_: object) -> NoReturn:
    raise HermesError("A warm-up runs no tools.")


class HeadStart:
    def __init__(
        self, parts: SessionParts, config: Config, target: Target, cwd: Path,
        connections: Sequence[Connection],
    ) -> None:  # fmt: skip
        self._parts, self._target = parts, target
        quiet = replace(parts, emit=lambda _: None, warnings_given=set())
        consent = Consent("plan", None, _refuse)
        self._run = RunParts(quiet, config, cwd, consent, connections, _refuse).context

    async def _pin(self) -> Pin:
        parts, model = self._parts, self._target.route.model
        return (await due_pin(stored_pin(parts.history), self._run, model, parts.reload_tools))[0]

    async def warm_server(self) -> None:
        """Raises HermesError."""
        parts = self._parts
        await parts.executors.warm_up.send(
            self._run, self._target, parts.history.messages, self._pin
        )

    async def encode_history(self) -> None:
        """It sends nothing. Raises HermesError."""
        parts, run, target = self._parts, self._run, self._target
        messages = parts.history.messages
        count = len(messages)
        conversation = Conversation(await self._pin(), run.secrets, messages, parts.memo)
        await conversation.redact_history()
        await conversation.tokens_used()
        if len(messages) == count:  # Or the prompt has come, and its run does the rest.
            ability = run.backends.abilities.known(target.provider, target.route.model)
            whole = request_for(conversation, target, ability)
            request = parts.executors.refusals.of(target.route).as_sent(whole)
            await parts.memo.bodies.prepare(WIRES[request.route.api_mode], request)
