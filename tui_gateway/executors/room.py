"""Keeping a conversation within the model's context size: when to compact, and what to say."""

from collections.abc import Awaitable, Callable

from sessions.errors import HermesError
from sessions.messages import Message, Route

from ..policy.gate import DeniedError
from ..protocol import Waiting
from ..providers.context_sizes import OLLAMA_DEFAULT
from ..tools import checklist
from ..tools.jobs import Jobs
from ..tools.tool import MAX_RESULT_CHARS
from ..wire.failures import Failure
from . import compaction
from .chain import Target
from .conversation import Conversation
from .interface import RunContext

COMPACT_AT = 0.85
_SMALLEST_CONTEXT = 1500
"""Below this many tokens, no one is asked for the context size."""
_MAX_OVERFLOWS = 2


def _reminder(conversation: Conversation, jobs: Jobs) -> str:
    """What a summary must not lose."""
    lines = [job.describe() for job in jobs.running()]
    todos = checklist.latest(conversation.messages) or ()
    if any(todo.state != "done" for todo in todos):
        lines.append(f"The checklist, as last set with `todo`:\n{checklist.as_text(todos)}")
    return "\n".join(lines)


class RoomMaker:
    def __init__(
        self,
        run: RunContext,
        summarise: Callable[[str], Awaitable[Message]],
        summary_limits: Callable[[], Awaitable[compaction.Limits]],
    ) -> None:
        self._run, self._summarise, self._summary_limits = run, summarise, summary_limits
        self._may_compact = run.config.agent.auto_compact

    async def before_request(self, conversation: Conversation, target: Target, key: str) -> None:
        run, route, provider = self._run, target.route, target.provider
        used = await conversation.tokens_used()
        context_size = run.backends.context_sizes.known(route, provider)
        if used > _SMALLEST_CONTEXT:
            context_size = await run.backends.context_sizes.find(route, provider, key)
        if context_size:  # A result may fill about a quarter of the context.
            run.toolbox.cap = max(1000, min(MAX_RESULT_CHARS, context_size))
        limit = context_size or OLLAMA_DEFAULT
        if provider.quirks.cuts_silently and used > limit * COMPACT_AT:
            run.warn_once(
                f"This conversation fills the {limit:,} tokens that Ollama gives {route.model}"
                f"{'' if context_size else ' by default'}, past which it silently drops older "
                "messages. Start Ollama with a larger OLLAMA_CONTEXT_LENGTH."
            )
        if self._may_compact and context_size and used > context_size * COMPACT_AT:
            try:
                await self.compact(conversation)
            except DeniedError:
                raise
            except HermesError as error:
                self._may_compact = False
                run.warn_once(f"The history was not compacted: {str(error).rstrip('.')}.")
            else:  # If that was not enough, doing it at every step would not be either.
                self._may_compact = await conversation.tokens_used() <= context_size * COMPACT_AT

    async def after_overflow(
        self, conversation: Conversation, route: Route, overflow: Failure, count: int
    ) -> None:
        """Compact after a reply's `count`th overflow, or raise if another try is of no use."""
        if overflow.context_size:
            self._run.backends.context_sizes.learn(route, overflow.context_size)
        fix = "Shorten the message, start afresh with /new, or choose a larger model."
        if count > _MAX_OVERFLOWS or not self._run.config.agent.auto_compact:
            raise HermesError(f"{overflow} The conversation does not fit. {fix}") from None
        try:
            await self.compact(conversation)
        except DeniedError:
            raise
        except HermesError as error:
            raise HermesError(
                f"{overflow} Compaction failed: {str(error).rstrip('.')}. {fix}"
            ) from None

    async def compact(self, conversation: Conversation, focus: str = "") -> None:
        async def summarise(text: str) -> Message:
            self._run.emit(Waiting("Compacting the history"))
            return await self._summarise(text)

        limits = await self._summary_limits()
        reminder = _reminder(conversation, self._run.toolbox.session.jobs)
        try:
            summary = await compaction.compact(conversation, limits, summarise, focus, reminder)
            conversation.add(summary)
        finally:
            self._run.emit(Waiting(""))
