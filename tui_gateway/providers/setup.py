"""Adding an endpoint and making a choice the default, for the commands and the pickers alike."""

from msgspec import Struct

from sessions.errors import InputError
from sessions.text import one_line

from ..config.schema import Config, unnamed
from ..secrets import REDACTED
from ..services import Services
from ..wire.failures import Failure
from . import copilot_runtime, discovery, urls
from .builtins import quirks_at
from .identity import Choice, Recovered, require
from .keys import keys_of
from .provider import UNNAMED, ApiMode, Provider, identity_of


class NewEntry(Struct, frozen=True):
    name: str
    base_url: str
    key: str = ""
    key_env: str = ""
    model: str = ""
    api_mode: ApiMode = "chat_completions"

    def provider(self) -> Provider:
        if not self.name.strip():
            raise InputError("The endpoint needs a name.")
        if why := urls.problem(self.base_url):
            raise InputError(f"The base URL {why}.")
        keys = (f"${{{self.key_env}}}",) if self.key_env else (self.key,) * bool(self.key)
        url = self.base_url.strip().rstrip("/")
        return Provider(
            identity_of(self.name), url, api_mode=self.api_mode, keys=keys, quirks=quirks_at(url)
        )


async def models_of(services: Services, provider: Provider, config: Config) -> dict[str, int]:
    """What the endpoint lists. This is also the connection test; raises InputError."""
    key = keys_of(provider, config).ordered[0]
    try:
        if provider.on_github:
            return await copilot_runtime.models(services, config, provider, key)
        return await discovery.listed(services.transport, provider, key)
    except Failure as failure:
        said = one_line(str(failure).replace(key, REDACTED), 200).rstrip(".")
        fix = (
            "Check the key."
            if failure.kind == "auth"
            else "Check the URL, which usually ends in /v1."
        )
        where = provider.base_url or "GitHub"
        raise InputError(f"{provider.identity} at {where}: {said}. {fix}") from None


async def nearby(config: Config) -> list[Provider]:
    """Local servers that are running and have no entry. `HERMES_TUI_PROBE` says where to look."""
    usual = {p.base_url: p for p in config.builtins.values() if p.local and not p.command}
    addresses = config.env.get("HERMES_TUI_PROBE", " ".join(usual)).replace(",", " ").split()
    return await discovery.answering(
        usual.get(url) or unnamed(url)
        for url in addresses
        if urls.is_loopback(url)
        and not any(urls.same_url(url, entry.base_url) for entry in config.entries.values())
    )


def choice_for(found: Recovered, config: Config) -> Choice | None:
    """What one would choose to get this route, if it has a model."""
    if not found.route.model:
        return None
    if found.provider.identity == UNNAMED:
        return Choice(model=found.route.model, base_url=found.route.base_url)
    return Choice(config.spelling(found.provider), found.route.model)


def add(services: Services, entry: NewEntry) -> Provider:
    settings = {
        "base_url": entry.provider().base_url,
        "key_env": entry.key_env,
        "model": entry.model,
        "api_mode": entry.api_mode if entry.api_mode != "chat_completions" else "",
    }
    provider = services.editor.add_entry(entry.name, settings)
    services.editor.store_keys(provider, entry.key)
    return provider


def make_default(services: Services, choice: Choice) -> str:
    """Returns the name that was written."""
    config = services.config()
    name = UNNAMED if choice.base_url else config.spelling(require(config, choice.provider))
    services.editor.set_default(name, choice.model, choice.base_url)
    return name
