"""Tries out the identity provider. Imported only when HUB_OIDC_ISSUER is set."""

import asyncio
from dataclasses import dataclass
from typing import Literal

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.requests_client import OAuth2Session
from django.conf import settings

from agents.support.secrets import loggable
from routing.access.oidc.provider import FETCH_SECONDS, IdentityProviderError, Metadata, fetch_published

_CHECK_ISSUER = "Check HUB_OIDC_ISSUER, which is the `issuer` in its discovery document, and that the provider is up."
_CHECK_CLIENT = "Check HUB_OIDC_CLIENT_ID and HUB_OIDC_CLIENT_SECRET, and that the client may use the code flow."


@dataclass(frozen=True)
class ProviderFinding:
    status: Literal["ok", "unproven", "failed"]
    detail: str
    fix: str = ""


async def try_out() -> ProviderFinding:
    try:
        published = await fetch_published()
    except IdentityProviderError as error:
        return ProviderFinding("failed", str(error), _CHECK_ISSUER)
    keys = f"it publishes {len(published.keys.keys)} signing key(s)"
    if not (published.metadata.authorization_endpoint and published.metadata.token_endpoint):
        return ProviderFinding("failed", "it lists no authorization_endpoint or no token_endpoint", _CHECK_ISSUER)
    try:
        refusal = await asyncio.to_thread(_redeem_made_up_code, published.metadata)
    except requests.RequestException as error:
        return ProviderFinding("failed", f"its token endpoint failed: {loggable(str(error))}", _CHECK_ISSUER)
    if refusal in ("invalid_client", "unauthorized_client"):
        return ProviderFinding("failed", f"it refused the hub's client: {refusal}", _CHECK_CLIENT)
    if refusal != "invalid_grant":
        return ProviderFinding("unproven", f"{keys}, but only a sign-in can show whether it takes the client")
    return ProviderFinding("ok", f"{keys}, and did not refuse the hub's client")


def _redeem_made_up_code(metadata: Metadata) -> str:
    """The provider's error code, which says whether it objects to the client or only to the code."""
    with OAuth2Session(
        settings.HUB_OIDC_CLIENT_ID,
        settings.HUB_OIDC_CLIENT_SECRET or None,
        token_endpoint_auth_method=metadata.client_auth_method,
        redirect_uri=f"{settings.HUB_SERVED_URL}/login/oidc/callback/",
        default_timeout=FETCH_SECONDS,
    ) as session:
        try:
            session.fetch_token(metadata.token_endpoint, grant_type="authorization_code", code="agenthub-doctor")
        except AuthlibBaseError as error:
            return str(error.error)
    return ""
