"""The provider's addresses and signing keys, fetched ahead of the requests that need them."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from django.conf import settings
from joserfc.errors import JoseError
from joserfc.jwk import KeySet, import_key
from pydantic import AfterValidator, BaseModel, ValidationError

from agents.config.problems import describe, problems
from agents.errors import AgentError
from agents.net import outbound
from agents.net.addresses import check_secure_url
from routing.errors import Unavailable

# Never `none`, and none with a shared secret, for which a public key could be passed off.
ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA", "Ed25519")

FETCH_SECONDS = 5
# How long a key that the provider has withdrawn is still trusted.
REFRESH_SECONDS = 300
# The least time between two fetches that callers cause, and between tries at a provider that is down.
PAUSE_SECONDS = 5

logger = logging.getLogger(__name__)

_Url = Annotated[str, AfterValidator(check_secure_url)]


class IdentityProviderError(Exception):
    pass


class ProviderDown(Unavailable):
    def __init__(self) -> None:
        super().__init__("The hub cannot reach the identity provider. Please try again shortly.")


class Metadata(BaseModel, frozen=True):
    """What the hub uses of the discovery document."""

    issuer: str
    jwks_uri: _Url
    authorization_endpoint: _Url | None = None
    token_endpoint: _Url | None = None
    userinfo_endpoint: _Url | None = None
    scopes_supported: list[str] | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None

    @property
    def scope(self) -> str:
        """A provider may refuse a scope that it does not know."""
        if settings.HUB_OIDC_SCOPES:
            return " ".join(settings.HUB_OIDC_SCOPES)
        offered = self.scopes_supported or ["profile", "email"]
        return " ".join(["openid", *(scope for scope in ("profile", "email", "groups") if scope in offered)])

    @property
    def client_auth_method(self) -> str:
        if not settings.HUB_OIDC_CLIENT_SECRET:
            return "none"
        offered = self.token_endpoint_auth_methods_supported or []
        if "client_secret_post" in offered:  # providers disagree on how Basic encodes a secret's punctuation
            return "client_secret_post"
        return "client_secret_basic"


@dataclass(frozen=True)
class Published:
    metadata: Metadata
    keys: KeySet


class IdentityProvider:
    """Only `keep_fresh` calls the provider, so no number of requests can hurry it. What it last gave is kept."""

    def __init__(self) -> None:
        self.published: Published | None = None
        self._wanted = asyncio.Event()
        # Clear while a fetch is under way, or would start as soon as it is wanted.
        self._pausing = asyncio.Event()
        self._is_down = False

    async def keep_fresh(self) -> None:
        await self._fetch()
        while True:
            if self.published and not self._is_down:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._wanted.wait(), REFRESH_SECONDS)
            await self._fetch()
            self._wanted.clear()
            self._pausing.set()
            await asyncio.sleep(PAUSE_SECONDS)
            self._pausing.clear()

    async def refreshed(self, patience: float) -> Published:
        """Asks for a fetch, and waits for it only if it can start now."""
        self._wanted.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._pausing.wait(), patience)
        if not self.published:
            raise ProviderDown
        return self.published

    async def current(self, patience: float = FETCH_SECONDS) -> Published:
        return self.published or await self.refreshed(patience)

    async def _fetch(self) -> None:
        try:
            self.published = await fetch_published()
            self._is_down = False
        except Exception as error:
            if not self._is_down:
                is_a_bug = not isinstance(error, IdentityProviderError)
                logger.warning("The identity provider cannot be read: %s", error, exc_info=is_a_bug)
            self._is_down = True


async def fetch_published() -> Published:
    issuer = settings.HUB_OIDC_ISSUER.rstrip("/")
    url = f"{issuer}/.well-known/openid-configuration"
    try:
        metadata = Metadata.model_validate(await _get_object(url))
    except ValidationError as error:
        raise IdentityProviderError(f"{url}: {describe(next(iter(problems(error))))}") from None
    if metadata.issuer.rstrip("/") != issuer:
        raise IdentityProviderError(f"{url} names another issuer, {metadata.issuer[:200]!r}")
    keys = _signing_keys(await _get_object(metadata.jwks_uri))
    if not keys:
        raise IdentityProviderError(f"{metadata.jwks_uri} has no public key for signatures")
    return Published(metadata, keys)


def _signing_keys(document: Mapping[str, Any]) -> KeySet:
    """A key that the hub cannot read does not spoil the others."""
    listed = document.get("keys")
    keys = []
    for entry in listed if isinstance(listed, list) else []:
        if isinstance(entry, dict) and entry.get("kty") != "oct" and entry.get("use", "sig") == "sig":
            with suppress(JoseError, ValueError, TypeError, KeyError):
                keys.append(import_key(entry))
    return KeySet(keys)


async def _get_object(url: str) -> Mapping[str, Any]:
    try:
        async with asyncio.timeout(FETCH_SECONDS), outbound.request("GET", url, {}) as response:
            await outbound.require_ok(response)
            document = outbound.parse_json(await outbound.read(response))
    except TimeoutError:
        raise IdentityProviderError(f"{url}: no answer in {FETCH_SECONDS} s") from None
    except AgentError as error:
        raise IdentityProviderError(f"{url}: {error}") from error
    if not isinstance(document, dict):
        raise IdentityProviderError(f"{url}: expected a JSON object")
    return document
