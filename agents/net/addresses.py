"""Where the hub may connect. Loopback and private hosts are normal for a self-hosted hub.

Link-local ones are not: that is where clouds hand out their credentials.
"""

import asyncio
import ipaddress
import re
import socket
from contextlib import suppress
from urllib.parse import urlsplit

_EMBED_IPV4 = [ipaddress.IPv6Network(each) for each in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]


def is_link_local(host: str) -> bool:
    """Whether `host` is a link-local address, however it is spelt. A name is not, until it is resolved."""
    with suppress(OSError, ValueError):
        return ipaddress.IPv4Address(socket.inet_aton(host)).is_link_local
    with suppress(ValueError):
        address = ipaddress.IPv6Address(host)
        if any(address in network for network in _EMBED_IPV4):
            return ipaddress.IPv4Address(address.packed[-4:]).is_link_local
        return address.is_link_local
    return False


def check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", url):
        raise ValueError("must be an http:// or https:// address, such as http://127.0.0.1:11434/v1")
    if parts.username or parts.password:
        raise ValueError("must not contain a user name or password; name a secret in a key or header instead")
    if "${" in url:
        raise ValueError("cannot name a secret; send that in a header")
    if is_link_local(parts.hostname):
        raise ValueError("must not be a link-local address")
    _ = parts.port  # raises unless it is a number in range
    return url


def check_secure_url(url: str) -> str:
    """Require HTTPS of an address whose answers say who people are. Over plain HTTP they could be forged."""
    parts = urlsplit(check_url(url))
    if parts.scheme != "https" and not _is_loopback(parts.hostname or ""):
        raise ValueError("must be an https:// address, unless it is on this machine")
    return url


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def check_resolved(address: str) -> None:
    if is_link_local(address):
        raise PermissionError(f"{address} is a link-local address")


async def check_host(url: str) -> None:
    """Resolve the URL's host and check each of its addresses, for a client whose sockets the hub does not open."""
    _, host, port = origin(url)
    for *_, address in await asyncio.get_running_loop().getaddrinfo(host, port):
        check_resolved(str(address[0]))


def origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    default_port = 443 if parts.scheme == "https" else 80
    return parts.scheme, parts.hostname, parts.port or default_port
