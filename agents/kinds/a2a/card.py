"""Reads an A2A agent's card, and works out from it where and how to call the agent."""

import ipaddress
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

from agents.errors import AgentError, Fault
from agents.kinds.a2a.wire import A2ACard, parse_a2a
from agents.net import addresses, outbound
from agents.support import resources

CARD_PATH = "/.well-known/agent-card.json"
LEGACY_CARD_PATH = "/.well-known/agent.json"
CARD_SECONDS = 60


@dataclass(frozen=True)
class A2AEndpoint:
    url: str
    is_legacy: bool
    streams: bool
    tenant: str


class EndpointCache(dict[str, tuple[A2AEndpoint, float]]):
    """By the agent's configured URL, each with the time at which it expires."""


async def read_card(url: str, headers: Mapping[str, str]) -> A2ACard:
    """Fetch the card anew. Raises unless it offers an endpoint that the hub can call."""
    forget_endpoint(url)
    card = await _fetch_card(url, headers)
    resources.cache(EndpointCache)[url] = (_choose_endpoint(url, card), time.monotonic() + CARD_SECONDS)
    return card


async def find_endpoint(url: str, headers: Mapping[str, str]) -> A2AEndpoint:
    """Return the endpoint on the agent's card, which is fetched unless it was read recently."""
    endpoints = resources.cache(EndpointCache)
    if url in endpoints:
        endpoint, expires = endpoints[url]
        if time.monotonic() < expires:
            return endpoint
    return _choose_endpoint(url, await read_card(url, headers))


def forget_endpoint(url: str) -> None:
    resources.cache(EndpointCache).pop(url, None)


async def _fetch_card(url: str, headers: Mapping[str, str]) -> A2ACard:
    parts = urlsplit(url)
    if parts.path.endswith(".json"):
        return await _get_card(url, headers)
    base = parts.path.rstrip("/")
    try:
        return await _get_card(parts._replace(path=base + CARD_PATH).geturl(), headers)
    except AgentError as error:
        # A server that guards all but its card answers 401 or 403 for a path that it lacks.
        if error.fault in (Fault.NOT_FOUND, Fault.CREDENTIALS):
            with suppress(AgentError):
                return await _get_card(parts._replace(path=base + LEGACY_CARD_PATH).geturl(), headers)
        raise


async def _get_card(address: str, headers: Mapping[str, str]) -> A2ACard:
    async with outbound.request("GET", address, {**headers, "A2A-Version": "1.0"}) as response:
        await outbound.require_ok(response)
        return parse_a2a(A2ACard, await outbound.read(response))


def _choose_endpoint(url: str, card: A2ACard) -> A2AEndpoint:
    interfaces = card.json_rpc_interfaces()
    if not interfaces:
        raise AgentError(Fault.UNREACHABLE, "the agent card offers no JSON-RPC interface")
    for interface in interfaces:
        with suppress(ValueError):
            address = _address_at_own_origin(url, interface.url)
            return A2AEndpoint(address, interface.is_legacy, card.capabilities.streaming, interface.tenant)
    raise AgentError(
        Fault.UNREACHABLE,
        f"the agent card points at {interfaces[0].url}, which is not its own origin; "
        "give the server the address at which the hub reaches it",
    )


def _address_at_own_origin(url: str, advertised: str) -> str:
    """Where to call an agent whose card names `advertised`. Raises `ValueError` if that is somewhere else.

    The hub sends its credentials there, so the scheme, host and port always come from the configured `url`.
    """
    own = urlsplit(url)
    base = _base_path(own.path)
    target = addresses.check_url(urljoin(own._replace(path=base).geturl(), advertised))
    named = urlsplit(target)
    path = named.path
    if addresses.origin(target) != addresses.origin(url):
        # A server seldom knows the name and port by which others reach it, and calls itself localhost.
        if not _means_this_machine(named.hostname or ""):
            raise ValueError("another host")
        if path in ("", "/"):
            path = base
        elif not f"{path}/".startswith(base):
            raise ValueError("another service")
    return own._replace(path=path, query=_merge_queries(named.query, own.query), fragment="").geturl()


def _base_path(path: str) -> str:
    """The folder that the agent is served from, with a final slash."""
    if path.endswith(".json"):
        path = path.rpartition("/")[0].removesuffix("/.well-known")
    return path.rstrip("/") + "/"


def _means_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _merge_queries(advertised: str, configured: str) -> str:
    """The card's parameters, and those of the configured URL that the card does not set."""
    pairs = [pair for pair in advertised.split("&") if pair]
    names = {pair.partition("=")[0] for pair in pairs}
    pairs += [pair for pair in configured.split("&") if pair and pair.partition("=")[0] not in names]
    return "&".join(pairs)
