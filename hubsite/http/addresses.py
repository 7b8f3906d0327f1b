"""Finds the address of the client behind a request or a websocket."""

import functools
import logging
import re
from ipaddress import IPv4Address, IPv6Address, ip_address

from django.conf import settings

Address = IPv4Address | IPv6Address

_WITH_PORT = re.compile(r"\[(?P<v6>.*)\](?::\d+)?|(?P<v4>[\d.]+):\d+")

logger = logging.getLogger(__name__)


def client_address(peer: str, forwarded_for: str) -> str:
    """Follow `X-Forwarded-For` back from the peer, for as long as each hop is a trusted proxy.

    Each proxy appends the address that it heard from, so whatever comes before the first stranger is their own claim.
    """
    client = _parse(peer)
    if client is None:
        return peer
    if forwarded_for and client.is_private and not _is_trusted(client):
        _report_untrusted(client)
    for entry in reversed(forwarded_for.split(",")):
        stated = _parse(entry)
        if stated is None or not _is_trusted(client):
            break
        client = stated
    return str(client)


def _is_trusted(address: Address) -> bool:
    return any(address in network for network in settings.HUB_TRUSTED_PROXIES)


def _parse(text: str) -> Address | None:
    """Give each address one form. Some proxies add the client's port, which differs for each connection."""
    text = text.strip()
    with_port = _WITH_PORT.fullmatch(text)
    if with_port:
        text = with_port["v4"] or with_port["v6"]
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    if isinstance(address, IPv6Address) and address.ipv4_mapped:
        return address.ipv4_mapped
    return address


@functools.lru_cache(maxsize=100)
def _report_untrusted(peer: Address) -> None:
    """Log once for each peer. If it is the operator's proxy, all its clients are sharing one address's limits."""
    logger.warning("X-Forwarded-For from %s is ignored, because that address is not in HUB_TRUSTED_PROXIES.", peer)
