"""The figures that a front end shows beside a session."""

from typing import NamedTuple

from sessions.messages import context

from .executors import windows
from .prompt.pin import Pin
from .providers import copilot_runtime
from .providers.identity import Recovered
from .providers.keys import key_in_use, key_status
from .run import stored_pin
from .session import LiveSession


class Gauges(NamedTuple):
    context: int
    window: int
    key_status: str


async def find_window(session: LiveSession, found: Recovered) -> None:
    """For the meter's sake, once the route has answered. A run asks only when it must know."""
    services = session.services
    if not found.provider.command:
        key = key_in_use(found.provider, services.config(), services.store)
        await services.windows.find(found.route, found.provider, key)


async def quota(session: LiveSession) -> str:
    """What the provider says is left, where it can be asked."""
    services, found = session.services, session.found
    if not (isinstance(found, Recovered) and found.provider.on_github):
        return ""
    config = services.config()
    key = key_in_use(found.provider, config, services.store)
    return await copilot_runtime.quota(services, config, found.provider, key)


def gauges(session: LiveSession, found: Recovered) -> Gauges:
    services, seen = session.services, context(session.history.messages)
    return Gauges(
        windows.used(stored_pin(session.history) or Pin(), seen) if seen else 0,
        services.windows.known(found.route, found.provider),
        str(key_status(found.provider, services.config(), services.store)),
    )
