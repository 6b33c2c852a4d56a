"""Matching URLs against rules, piece by piece, so that no host can pass for another."""

import ipaddress
import posixpath
import re
import socket
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote

from ..base import urls
from ..base.patterns import lazy_pattern
from ..base.rules import Rule, wildcard

_PORTS = {"http": "80", "https": "443"}
_URL = lazy_pattern(
    r"(?:(?P<scheme>[a-z*]+)://)?(?:[^/?#\\\s]*@)?(?P<host>\[[\da-f:.]+\]|[^/?#\\\s:@\[\]]+)"
    r"(?::(?P<port>\d{0,9}|\*))?(?P<rest>[/?#].*)?",
    re.IGNORECASE,
)


class Address(NamedTuple):
    """A URL or a rule's pattern. What it leaves out is empty."""

    scheme: str
    host: str
    port: str
    rest: str

    @property
    def real_port(self) -> str:
        return self.port or _PORTS.get(self.scheme, "")


def _host(name: str) -> str:
    """One spelling for each host."""
    name = unquote(name).lower()
    with suppress(UnicodeError):
        # Label by label, as Python's codec would turn faß.de into fass.de, which is another host.
        labels = re.split("[.\u3002\uff0e\uff61]", name)
        name = ".".join(map(_label, labels))
    name = name.rstrip(".")
    with suppress(OSError, ValueError):  # Such as 127.1 and 0x7f000001.
        return socket.inet_ntoa(socket.inet_aton(name))
    with suppress(ValueError):
        address = ipaddress.IPv6Address(name.strip("[]"))
        return str(address.ipv4_mapped or f"[{address}]")
    return name


def _label(label: str) -> str:
    if set(label) & set("ßς\u200c\u200d"):
        return "xn--" + label.encode("punycode").decode()
    return label.encode("idna").decode()


def _parse(text: str) -> Address | None:
    if not (found := _URL.fullmatch(text.strip())):
        return None
    scheme, host, port, rest = (piece or "" for piece in found.groups())
    path, mark, query = rest.partition("#")[0].partition("?")
    if path := unquote(path):
        path = posixpath.normpath("/" + path.lstrip("/")).rstrip("/") + "/" * path.endswith("/")
    port = str(int(port)) if port.isdecimal() else port
    return Address(scheme.lower(), _host(host), port, path + mark + query)


def address(url: str) -> Address | None:
    """None unless it is a web address that can be read in only one way."""
    found = _parse(url)
    if not found or found.scheme not in _PORTS or "*" in found.port:
        return None
    if not re.fullmatch(r"[a-z\d_.-]+|\[[\da-f:]+\]", found.host):
        return None
    return found._replace(rest="/" + found.rest.removeprefix("/"))


def rule_for(url: Address) -> Rule:
    port = "" if url.real_port == _PORTS[url.scheme] else f":{url.port}"
    return Rule("web_fetch", f"{url.scheme}://{url.host}{port}/*")


def allows(rule: Rule, url: Address) -> bool:
    if rule.pattern == "*":
        return True
    return bool(
        (pattern := _parse(rule.pattern))
        and wildcard(pattern.scheme or "*", url.scheme)
        and wildcard(pattern.host, url.host)
        and wildcard(pattern.port or _PORTS[url.scheme], url.real_port)
        and wildcard(pattern.rest or "*", url.rest)
    )


def denies(rule: Rule, url: Address) -> bool:
    """Under either scheme, and on every port unless the rule names one."""
    if wildcard(rule.pattern, f"{url.scheme}://{url.host}{url.rest}"):
        return True
    if not (pattern := _parse(rule.pattern)):
        return False
    local = all(urls.is_loopback(f"http://{host}") for host in (pattern.host, url.host))
    path = url.rest.partition("?")[0]
    return (
        (local or wildcard(pattern.host, url.host))
        and wildcard(pattern.port or "*", url.real_port)
        and any(wildcard(pattern.rest or "*", rest) for rest in (url.rest, path, f"{path}/"))
    )
