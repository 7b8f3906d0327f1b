"""What the hub takes from a token's claims. No other claim grants anything."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.conf import settings

from agents.support.text import storable
from routing.errors import Unauthenticated

MAX_SUBJECT = 255
MAX_EMAIL = 254

Claims = Mapping[str, Any]


@dataclass(frozen=True)
class Identity:
    issuer: str
    subject: str
    # When the provider said this, in seconds since 1970. 0 if it did not say when.
    issued: int
    # Only a suggestion for a new person's username.
    name: str
    # For these two, None means that the provider said nothing, and so that the hub keeps what it has.
    verified_email: str | None
    groups: frozenset[str] | None

    @classmethod
    def at_sign_in(cls, claims: Claims) -> "Identity":
        """A sign-in is the whole truth. Many providers leave out the claim of someone who is in no group."""
        return cls._of(claims, _verified_email(claims), groups_in(claims) or frozenset())

    @classmethod
    def in_access_token(cls, claims: Claims) -> "Identity":
        """Its holder chooses the scopes, and must not be able to shed a group by asking for fewer."""
        email = _verified_email(claims) if "email_verified" in claims else None
        return cls._of(claims, email, groups_in(claims))

    @classmethod
    def _of(cls, claims: Claims, email: str | None, groups: frozenset[str] | None) -> "Identity":
        subject = _text(claims, "sub")
        if not subject or len(subject) > MAX_SUBJECT:
            raise Unauthenticated("This token does not say whose it is: it has no usable `sub`.")
        name = _text(claims, "preferred_username") or _text(claims, "email") or _text(claims, "name") or subject
        return cls(claims["iss"], subject, max(int(claims.get("iat", 0)), 0), name, email, groups)


def groups_in(claims: Claims) -> frozenset[str] | None:
    """The claim's name may be a URL with dots in it, or a path such as `realm_access.roles`."""
    name = settings.HUB_OIDC_GROUPS_CLAIM
    path = [name] if name in claims else name.split(".")
    value: Any = claims
    for step in path:
        if not isinstance(value, Mapping) or step not in value:
            return None
        value = value[step]
    names = value if isinstance(value, list) else [value]
    return frozenset(each for each in names if isinstance(each, str))


def _verified_email(claims: Claims) -> str:
    verified = claims.get("email_verified")
    email = _text(claims, "email").lower()
    if (verified is True or verified == "true") and "@" in email and len(email) <= MAX_EMAIL:
        return email
    return ""


def _text(claims: Claims, name: str) -> str:
    value = claims.get(name)
    if isinstance(value, str) and storable(value) == value:
        return value
    return ""
