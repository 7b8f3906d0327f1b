"""The authorization code flow, with PKCE, state and nonce. Authlib does the protocol and the signatures."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.django_client import DjangoIntegration, DjangoOAuth2App
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jwt import JWTClaimsRegistry

from agents.support.secrets import loggable
from hubsite.http.hub_bridge import on_hub
from routing.access.oidc import tokens
from routing.access.oidc.group_claim import read_groups
from routing.access.oidc.identity import Claims, Identity
from routing.access.oidc.provider import ALGORITHMS, FETCH_SECONDS, IdentityProviderError, Metadata, ProviderDown
from routing.errors import Invalid, Unauthenticated
from routing.hub import Hub

_NAME = "provider"
# What the libraries raise for an answer that is wrong or malformed.
_REFUSED = (AuthlibBaseError, JoseError, IdentityProviderError, ValueError, TypeError, KeyError, AttributeError)

logger = logging.getLogger(__name__)


def redirect_to_provider(request: HttpRequest, callback_url: str) -> HttpResponse:
    response: HttpResponse = _client(on_hub(_metadata)).authorize_redirect(request, callback_url)
    return response


def identity_from_callback(request: HttpRequest) -> Identity:
    if "error" in request.GET:
        cause = IdentityProviderError(f"{request.GET['error']}: {request.GET.get('error_description', '')}")
        if request.GET["error"] == "invalid_scope":
            message = "The identity provider refused a scope. An admin can list those to ask for in HUB_OIDC_SCOPES."
            raise Unauthenticated(message) from cause
        raise Unauthenticated("The identity provider did not let you in.") from cause
    metadata = on_hub(_metadata)
    client = _client(metadata)
    required = {"iss": {"values": [metadata.issuer]}, "aud": {"values": [settings.HUB_OIDC_CLIENT_ID]}}
    with _failures_translated():
        token = client.authorize_access_token(request, claims_options=required)
        if "id_token" not in token:
            raise IdentityProviderError("the provider sent no ID token")
        claims = dict(token["userinfo"])
        userinfo: Claims | None = {}
        # A provider may keep these for its UserInfo endpoint.
        if metadata.userinfo_endpoint and ("email" not in claims or read_groups(claims).names is None):
            userinfo = _userinfo(client, token, metadata)
        if userinfo and userinfo["sub"] != claims["sub"]:
            raise IdentityProviderError("its UserInfo endpoint described someone else")
    return Identity.at_sign_in(claims, userinfo)


def _userinfo(client: DjangoOAuth2App, token: dict[str, Any], metadata: Metadata) -> Claims | None:
    """Return None if the endpoint gives no usable answer. The ID token has already proved who is signing in."""
    try:
        response = client.get(metadata.userinfo_endpoint, token=token)
        response.raise_for_status()
        if response.text.lstrip().startswith("{"):
            claims: Claims = response.json()
        else:
            claims = _signed_claims(response.text.strip(), client, metadata)
        if "sub" not in claims:
            raise IdentityProviderError("it has no `sub`")
    except (requests.RequestException, RecursionError, *_REFUSED) as error:
        logger.warning("A sign-in goes on without the identity provider's UserInfo answer: %s", loggable(repr(error)))
        return None
    return claims


def _signed_claims(answer: str, client: DjangoOAuth2App, metadata: Metadata) -> Claims:
    claims = tokens.decode(answer, KeySet.import_key_set(client.fetch_jwk_set())).claims
    expected = JWTClaimsRegistry(
        leeway=tokens.CLOCK_SKEW_SECONDS, iss={"value": metadata.issuer}, aud={"value": settings.HUB_OIDC_CLIENT_ID}
    )
    expected.validate(claims)
    return claims


async def _metadata(hub: Hub) -> Metadata:
    assert hub.services.identity_provider
    return (await hub.services.identity_provider.current()).metadata


def _client(metadata: Metadata) -> DjangoOAuth2App:
    """Make a new client. It reads the signing keys afresh, so a sign-in never meets a key that it does not know."""
    if not (metadata.authorization_endpoint and metadata.token_endpoint):
        raise ProviderDown from IdentityProviderError("it lists no authorization_endpoint or no token_endpoint")
    client = DjangoOAuth2App(
        DjangoIntegration(_NAME),
        _NAME,
        client_id=settings.HUB_OIDC_CLIENT_ID,
        client_secret=settings.HUB_OIDC_CLIENT_SECRET or None,
        client_kwargs={
            "scope": metadata.scope,
            "code_challenge_method": "S256",
            "token_endpoint_auth_method": metadata.client_auth_method,
            "default_timeout": FETCH_SECONDS,
        },
    )
    client.server_metadata.update(
        metadata.model_dump(exclude_none=True), id_token_signing_alg_values_supported=ALGORITHMS
    )
    return client


@contextmanager
def _failures_translated() -> Iterator[None]:
    try:
        yield
    except MismatchingStateError:
        raise Invalid("This sign-in has expired, or was begun in another browser. Please start again.") from None
    except requests.RequestException as error:
        raise ProviderDown from error
    except _REFUSED as error:
        raise Unauthenticated("The identity provider's answer was refused. The hub's log says why.") from error
