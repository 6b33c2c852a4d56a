"""Every key that we know of, so that none reaches the store, a model, an error or a child."""

import os
import re
from hashlib import sha256
from typing import TypeVar

import msgspec

from ..base.builtins import BUILTINS
from ..base.provider import VARIABLE, expand, unset
from .keys import NO_KEY
from .schema import Config

S = TypeVar("S", bound=msgspec.Struct)
REDACTED = "[redacted key]"
_SHORTEST = 6
_SLICE = 2**20
# What people give servers that ignore the key. Blanking these out would damage ordinary text.
_PLACEHOLDER_WORDS = frozenset(
    """
    sk api key token secret password your my here change me changeme replace no not none needed
    required unused empty dummy fake placeholder anything example test local lm studio ollama
    """.split()
)
_ORDINARY = re.compile(r"[A-Z]?[a-z]{1,15}|[A-Z]{1,16}|[\d._,]{1,11}|(?:~|\.\.?)/\S*")
"""A single word, a number or a path."""
_SECRET_WORD = re.compile(
    r"auth(?!or(?!i[sz]))|key(?!board|word|map|space)|token(?!s|i[sz]er)|secret|cookie|passw", re.I
)
_ABOUT_A_SECRET = re.compile(
    r"[_-](?:path|file|dir|url|uri|mode|type|method|name|limit|ttl|prefix|header|scopes?|endpoint)\Z",
    re.I,
)
_URL_PASSWORD = re.compile(
    r"""
    (://(?!git@|[^\s/:@]{1,256}@[^\s/:]{1,256}:[^\s@/]{0,256}/)  # As in git@host:repo.git@tag.
      [^\s/:"'<>\[?\#,()]{0,256}:)  # The user's name, which may be a mail address.
    (?!(?:\d+|(?i:port))[/?\#,;|]  # A port.
      |(?i:(?:your[_-]?)?(?:pass(?:word|wd)?|pwd))@  # A placeholder, a variable or a template.
      |\$[A-Z_\d]+@|\$[a-z_]+@|[$\#][{(]|%(?![\dA-Fa-f]{2})|[{*\[])
    (?:[^\s"'`<>/]{1,512}|[^\s"'`<>@]{1,512})
    (?=@(?!sha\d+:)[\w\[${/])  # The host, and not an image's digest.
    |(https?://)[\w-]{20,512}(?=@[\w\[])  # A token in place of the user's name.
    """,
    re.VERBOSE,
)
_SDK_KEYS = ("OPENAI_ADMIN_KEY", "ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN")
_learned: list[str] = []
"""Keys that this process came by as it ran. Every `Secrets` knows them, however old it is."""


def _names_a_secret(name: str) -> bool:
    return bool(_SECRET_WORD.search(name)) and not _ABOUT_A_SECRET.search(name)


def _looks_secret(value: str) -> bool:
    if len(value) < _SHORTEST or value == NO_KEY or _ORDINARY.fullmatch(value):
        return False
    if value.startswith("/") and os.path.exists(value):
        return False
    return not _PLACEHOLDER_WORDS.issuperset(re.split("[-_ ]", value.lower().strip("<>")))


def mask_passwords(text: str) -> str:
    """`text` without the passwords in its URLs."""
    if "@" not in text:
        return text
    return _URL_PASSWORD.sub(lambda found: (found[1] or found[2]) + REDACTED, text)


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
            if _names_a_secret(name)
        )
        # A token in a server's URL or arguments is known only by its variable's name.
        spelled = (f"{s.url} {s.command} {s.args}" for s in config.mcp_servers.values())
        places += (
            f"${{{name}}}" for name in VARIABLE.findall(" ".join(spelled)) if _names_a_secret(name)
        )
        env = config.env
        found = {expand(place, env).strip() for place in places if not unset(place, env)}
        found |= {key for s in config.stored.values() for key in (s.key, *s.backup_keys)}
        found |= {
            value
            for table in config.mcp_tokens.values()
            for name, value in table.items()
            if re.search("(?i)token|secret", name) and not _ABOUT_A_SECRET.search(name)
        }
        public = " ".join(
            f"{p.identity} {p.model} {' '.join(p.models)}" for p in config.providers()
        )
        real = (key for key in found if _looks_secret(key) and key not in public)
        self._known, self._learned_count = sorted(real, key=len, reverse=True), 0
        names = set(VARIABLE.findall(" ".join(places)))
        self.child_env = {
            name: value
            for name, value in env.items()
            if name not in names and not self.occur_in(value)
        }
        """The environment for processes that we start."""

    @staticmethod
    def learn(key: str) -> None:
        """Redact `key` from now on, throughout this process."""
        if _looks_secret(key) and key not in _learned:
            _learned.append(key)

    @property
    def keys(self) -> list[str]:
        """The longest first, since one may hold another."""
        if (count := len(_learned)) != self._learned_count:
            self._known = sorted({*self._known, *_learned}, key=len, reverse=True)
            self._learned_count = count
        return self._known

    def occur_in(self, text: str) -> bool:
        if len(text) <= _SLICE:
            return any(key in text for key in self.keys)
        # In slices, since no other thread can run during one search.
        return any(
            text.find(key, at, at + _SLICE + len(key)) >= 0
            for key in self.keys
            for at in range(0, len(text), _SLICE)
        )

    def redact(self, text: str) -> str:
        if len(text) > _SLICE and not self.occur_in(text):
            return text
        for key in self.keys:
            text = text.replace(key, REDACTED)
        return text

    def scrubbed(self, value: S) -> S:
        """`value` with every key redacted from every string in it."""
        data = msgspec.json.encode(value) if self.keys else b""
        if not any(msgspec.json.encode(key)[1:-1] in data for key in self.keys):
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
        for key in self.keys:
            at = text.find(key[0], max(0, len(text) - len(key) + 1))
            while 0 <= at < cut and not key.startswith(text[at:]):
                at = text.find(key[0], at + 1)
            if at >= 0:
                cut = min(cut, at)
        return text[:cut], text[cut:]

    def _tokens(self) -> list[tuple[bytes, bytes]]:
        keys = (key.encode(errors="replace") for key in self.keys)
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
