"""Every key that we know of, so that none reaches the store, a model, an error or a child."""

import re
from hashlib import sha256
from typing import TypeVar

import msgspec

from .config.schema import Config
from .providers.builtins import BUILTINS
from .providers.keys import NO_KEY
from .providers.provider import VARIABLE, expand, unset

S = TypeVar("S", bound=msgspec.Struct)
REDACTED = "[redacted key]"
_SHORTEST = 6
# What people give servers that ignore the key. Blanking these out would damage ordinary text.
_PLACEHOLDERS = frozenset(
    f"{NO_KEY} ollama lm-studio lmstudio not-needed sk-no-key-required placeholder anything "
    "secret password unused no-key api-key".split()
)
_SECRET_NAME = re.compile("auth|key|token|secret|cookie|passw", re.IGNORECASE)
_SDK_KEYS = ("OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN")


class Secrets:
    def __init__(self, config: Config) -> None:
        places = [f"${{{name}}}" for name in _SDK_KEYS]
        labelled = [t for s in config.mcp_servers.values() for t in (s.headers, s.env)]
        for provider in (*config.providers(), *BUILTINS.values()):
            places += (*provider.keys, *provider.backup_keys)
            labelled += (provider.extra_headers, provider.extra_query)
        places += (
            re.sub(r"(?i)^(bearer|basic|token) +", "", value)
            for table in labelled
            for name, value in table.items()
            if _SECRET_NAME.search(name)
        )
        # A token in a server's URL or arguments is known only by its variable's name.
        spelled = (f"{s.url} {s.command} {s.args}" for s in config.mcp_servers.values())
        places += (
            f"${{{name}}}"
            for name in VARIABLE.findall(" ".join(spelled))
            if _SECRET_NAME.search(name)
        )
        env = config.env
        found = {expand(place, env).strip() for place in places if not unset(place, env)}
        found |= {key for s in config.stored.values() for key in (s.key, *s.backup_keys)}
        public = " ".join(
            f"{p.identity} {p.model} {' '.join(p.models)}" for p in config.providers()
        )
        real = (
            key
            for key in found
            if len(key) >= _SHORTEST and key.lower() not in _PLACEHOLDERS and key not in public
        )
        self._keys = sorted(real, key=len, reverse=True)
        names = set(VARIABLE.findall(" ".join(places)))
        self.child_env = {
            name: value
            for name, value in env.items()
            if name not in names and not self.occur_in(value)
        }
        """The environment for processes that we start."""

    def occur_in(self, text: str) -> bool:
        return any(key in text for key in self._keys)

    def redact(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, REDACTED)
        return text

    def scrubbed(self, value: S) -> S:
        """`value` with every key redacted from every string in it."""
        data = msgspec.json.encode(value) if self._keys else b""
        if not any(msgspec.json.encode(key)[1:-1] in data for key in self._keys):
            return value

        def cleaned(part: object) -> object:
            if isinstance(part, dict):
                return {name: cleaned(item) for name, item in part.items()}
            if isinstance(part, list | tuple):
                return list(map(cleaned, part))
            return self.redact(part) if isinstance(part, str) else part

        return msgspec.convert(cleaned(msgspec.to_builtins(value)), type(value))

    def split(self, text: str) -> tuple[str, str]:
        """For text that arrives in pieces: what is safe now, and an end that may begin a key."""
        text = self.redact(text)
        cut = len(text)
        for key in self._keys:
            at = text.find(key[0], max(0, len(text) - len(key) + 1))
            while 0 <= at < cut and not key.startswith(text[at:]):
                at = text.find(key[0], at + 1)
            if at >= 0:
                cut = min(cut, at)
        return text[:cut], text[cut:]

    def _tokens(self) -> list[tuple[bytes, bytes]]:
        keys = (key.encode(errors="replace") for key in self._keys)
        return [(key, b"<key %s>" % sha256(key).hexdigest()[:16].encode()) for key in keys]

    def seal(self, data: bytes) -> bytes:
        """Swap keys for fingerprints, which `unseal` can swap back while they are configured."""
        for key, token in self._tokens():
            data = data.replace(key, token)
        return data

    def unseal(self, data: bytes) -> bytes:
        for key, token in self._tokens():
            data = data.replace(token, key)
        return data


class Redactor:
    """Redacts a stream, holding back just enough that a key split in two is still caught."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._held = ""

    def feed(self, text: str) -> str:
        safe, self._held = self._secrets.split(self._held + text)
        return safe

    def flush(self) -> str:
        held, self._held = self._held, ""
        return held
