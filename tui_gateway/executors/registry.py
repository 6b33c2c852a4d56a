"""A session's executors, and which of them serves a provider."""

from ..base.provider import Provider
from .copilot.executor import CopilotExecutor
from .direct import DirectExecutor
from .interface import Executor
from .refusals import RefusalsByModel
from .warm_up import WarmUp


class Executors:
    def __init__(self) -> None:
        self.refusals = RefusalsByModel()
        self.warm_up = WarmUp(self.refusals)
        self._default: Executor = DirectExecutor(self.refusals, self.warm_up)
        self._by_api_mode: dict[str, Executor] = {"copilot": CopilotExecutor()}

    def serving(self, provider: Provider) -> Executor:
        return self._by_api_mode.get(provider.api_mode, self._default)

    async def close(self) -> None:
        await self.warm_up.close()
        for executor in (self._default, *self._by_api_mode.values()):
            await executor.close()
