"""Checks an access token, and says what its person is allowed."""

import functools
import logging
import time

from django.conf import settings
from joserfc import jwt
from joserfc.errors import BadSignatureError, ClaimError, ExpiredTokenError, InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from agents.support import database
from routing.access.allowances import login_access
from routing.access.oidc.identity import Claims, Identity
from routing.access.oidc.people import has_stale_groups, user_of_token
from routing.access.oidc.provider import ALGORITHMS, IdentityProvider, Published
from routing.access.rights import Access
from routing.errors import Forbidden, Unauthenticated

MAX_CHARACTERS = 32_000
CLOCK_SKEW_SECONDS = 30
# How long a token with an unknown key waits for the fetch in the background.
NEW_KEY_SECONDS = 1

_ACCESS_TYPES = ("at+jwt", "application/at+jwt")
_GENERAL_TYPES = ("jwt", "application/jwt", "jose")
# Only ID tokens and logout tokens have these.
_SIGN_IN_CLAIMS = ("nonce", "at_hash", "c_hash", "s_hash", "events")

logger = logging.getLogger(__name__)


class UnknownKey(Unauthenticated):
    def __init__(self) -> None:
        super().__init__("This token is not signed with any of the identity provider's keys.")


class _Registry(JWSRegistry):
    max_header_length = 8192  # some providers put a certificate there


async def authenticate(secret: str, provider: IdentityProvider) -> Access:
    """The person is read from the database each time, so deactivating them takes effect at once."""
    if len(secret) > MAX_CHARACTERS:
        raise Unauthenticated(f"This token is longer than {MAX_CHARACTERS:,} characters.")
    published = await provider.current(NEW_KEY_SECONDS)
    try:
        token = _check_signature(secret, published)
    except UnknownKey:
        published = await provider.refreshed(NEW_KEY_SECONDS)
        token = _check_signature(secret, published)
    _check_claims(token.claims, published.metadata.issuer)
    if not _is_access_token(token):
        raise Unauthenticated("This is an ID token, or cannot be told from one. Send an access token.")
    return await database.run_with_timeout(_access_of, Identity.in_access_token(token.claims))


def _access_of(identity: Identity) -> Access:
    user = user_of_token(identity)
    problem = identity.groups.problem
    if problem:
        _log_hourly(user.pk, f"The groups of {user} cannot be read from a token: {problem}.", time.time() // 3600)
    if has_stale_groups(user, identity):
        cause = identity.groups.notice if problem else "This token does not say which groups you are in now."
        raise Unauthenticated(
            f"{cause} The identity provider last stated them over 12 hours ago. "
            f"Sign in at {settings.HUB_SERVED_URL}/login/ and send the token again."
        )
    access = login_access(user)
    has_nothing = access.agents == frozenset() and not (access.tools or access.caller.groups or user.is_staff)
    if problem and has_nothing:
        raise Forbidden(identity.groups.notice)
    return access


@functools.lru_cache(maxsize=1000)
def _log_hourly(user: int, warning: str, hour: float) -> None:
    """A token comes with every request, so the cache keeps repeats out of the log."""
    logger.warning("%s", warning)


def decode(signed: str, keys: KeySet) -> jwt.Token:
    """Check a JWT's signature, and none of its claims."""
    return jwt.decode(signed, keys, registry=_Registry(algorithms=ALGORITHMS, strict_check_header=False))


def _check_signature(secret: str, published: Published) -> jwt.Token:
    try:
        return decode(secret, published.keys)
    except (InvalidKeyIdError, BadSignatureError):  # a provider may give a new key the old one's id
        raise UnknownKey from None
    except (JoseError, ValueError, TypeError, RecursionError):
        raise Unauthenticated("This is neither an API key nor a JWT signed with a public-key algorithm.") from None


def _check_claims(claims: jwt.Claims, issuer: str) -> None:
    required = jwt.JWTClaimsRegistry(
        leeway=CLOCK_SKEW_SECONDS,
        iss={"essential": True, "value": issuer},
        aud={"essential": True, "value": settings.HUB_OIDC_AUDIENCE},
        sub={"essential": True},
        exp={"essential": True},
    )
    try:
        required.validate(claims)
        jwt.JWTClaimsRegistry().validate_exp(claims["exp"])  # the leeway is only for a token that is early
    except ExpiredTokenError:
        raise Unauthenticated("This token has expired.") from None
    except ClaimError as error:
        raise Unauthenticated(f"This token is not valid for this hub: check its `{error.claim}`.") from None


def _is_access_token(token: jwt.Token) -> bool:
    """An ID token has the same signature and issuer, and may have the same audience."""
    claims = token.claims
    media_type = str(token.header.get("typ", "jwt")).lower()
    if media_type not in _GENERAL_TYPES:
        return media_type in _ACCESS_TYPES
    stated_use = claims.get("token_use") or claims.get("typ")  # as Cognito and Keycloak put it
    if stated_use:
        return str(stated_use).lower() in ("access", "bearer")
    if any(name in claims for name in _SIGN_IN_CLAIMS):
        return False
    if _is_addressed_to_a_client(claims):
        return "scope" in claims or "scp" in claims
    return True


def _is_addressed_to_a_client(claims: Claims) -> bool:
    """Return whether the audience is the hub's client or the one that asked for the token, as an ID token's is."""
    audiences = claims["aud"] if isinstance(claims["aud"], list) else [claims["aud"]]
    return settings.HUB_OIDC_CLIENT_ID in audiences or claims.get("azp") in audiences
