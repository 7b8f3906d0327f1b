"""The authorization code flow, with PKCE, state and nonce. Authlib does the protocol and the signatures."""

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

from hubsite.http.hub_bridge import on_hub
from routing.access.oidc.identity import Identity, groups_in
from routing.access.oidc.provider import ALGORITHMS, FETCH_SECONDS, Metadata, ProviderDown, ProviderError
from routing.errors import Invalid, Unauthenticated
from routing.hub import Hub

_NAME = "provider"


def redirect_to_provider(request: HttpRequest, callback_url: str) -> HttpResponse:
    response: HttpResponse = _client(on_hub(_metadata)).authorize_redirect(request, callback_url)
    return response


def identity_from_callback(request: HttpRequest) -> Identity:
    if "error" in request.GET:
        cause = ProviderError(f"{request.GET['error']}: {request.GET.get('error_description', '')}")
        raise Unauthenticated("The identity provider did not let you in.") from cause
    metadata = on_hub(_metadata)
    client = _client(metadata)
    required = {"iss": {"values": [metadata.issuer]}, "aud": {"values": [settings.HUB_OIDC_CLIENT_ID]}}
    with _failures_translated():
        token = client.authorize_access_token(request, claims_options=required)
        if "id_token" not in token:
            raise ProviderError("the provider sent no ID token")
        claims = dict(token["userinfo"])
        # A provider may keep these for its UserInfo endpoint.
        if metadata.userinfo_endpoint and ("email" not in claims or groups_in(claims) is None):
            claims = _completed(claims, client.userinfo(token=token))
    return Identity.at_sign_in(claims)


def _completed(claims: dict[str, Any], userinfo: dict[str, Any]) -> dict[str, Any]:
    """The ID token has the last word. One source cannot verify the other's address."""
    if userinfo.get("sub") != claims["sub"]:
        raise ProviderError("its UserInfo endpoint described someone else")
    merged = userinfo | claims
    if claims.get("email") != userinfo.get("email"):
        source = claims if "email" in claims else userinfo
        merged["email_verified"] = source.get("email_verified")
    return merged


async def _metadata(hub: Hub) -> Metadata:
    assert hub.services.identity_provider
    return (await hub.services.identity_provider.current()).metadata


def _client(metadata: Metadata) -> DjangoOAuth2App:
    """A new one reads the signing keys afresh, so a sign-in never meets a key that it does not know."""
    if not (metadata.authorization_endpoint and metadata.token_endpoint):
        raise ProviderDown from ProviderError("it lists no authorization_endpoint or no token_endpoint")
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
    except (AuthlibBaseError, JoseError, ProviderError, ValueError, TypeError, KeyError) as error:
        raise Unauthenticated("The identity provider's answer was refused. The hub's log says why.") from error
