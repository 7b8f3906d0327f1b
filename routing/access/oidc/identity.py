"""What the hub takes from a token's claims. No other claim grants anything."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from agents.support.text import storable
from routing.access.oidc.group_claim import GroupClaim, read_groups
from routing.errors import Unauthenticated

MAX_SUBJECT = 255
MAX_EMAIL = 254

_NAME_CLAIMS = ("preferred_username", "email", "upn", "name", "sub")
# The standard's, and then Entra ID's.
_VERIFICATION_CLAIMS = ("email_verified", "xms_edov")

NO_USERINFO = "the ID token has none, and the identity provider's UserInfo endpoint gave no usable answer"

Claims = Mapping[str, Any]


@dataclass(frozen=True)
class Identity:
    issuer: str
    subject: str
    # Who they are in every application, at a provider whose `sub` does not say that.
    provider_id: str
    # When the provider said this, in seconds since 1970. 0 if it did not say when.
    issued: int
    # Only a suggestion for a new person's username.
    name: str
    # None means that the provider said nothing, and so that the hub keeps what it has.
    verified_email: str | None
    groups: GroupClaim
    # The `sub` of Okta's access token. Its person may be able to change it.
    okta_login: str = ""

    @classmethod
    def at_sign_in(cls, id_token: Claims, userinfo: Claims | None) -> "Identity":
        """A sign-in is the whole truth. `userinfo` fills the ID token's gaps, and is None if it could not be read.

        Only the ID token says who the person is.
        """
        groups = _groups_at_sign_in(id_token, userinfo)
        identity = cls._of(id_token, _email_at_sign_in(id_token, userinfo), groups)
        return replace(identity, name=_name({**(userinfo or {}), **id_token}))

    @classmethod
    def in_access_token(cls, claims: Claims) -> "Identity":
        """Read an access token. A missing claim changes nothing, or asking for fewer scopes would shed a group."""
        email = _verified_email(claims) if _states_verification(claims) else None
        identity = cls._of(claims, email, read_groups(claims))
        if not _has_oktas_shape(claims):
            return identity
        uid = _id(claims, "uid")
        return replace(identity, subject=uid, provider_id=okta_id(uid), okta_login=identity.subject)

    @classmethod
    def _of(cls, claims: Claims, email: str | None, groups: GroupClaim) -> "Identity":
        subject = _id(claims, "sub")
        if not subject:
            raise Unauthenticated("This token does not say whose it is: it has no usable `sub`.")
        issued = max(int(claims.get("iat", 0)), 0)
        return cls(claims["iss"], subject, _entra_id(claims), issued, _name(claims), email, groups)


def okta_id(uid: str) -> str:
    return f"okta {uid}"


def _has_oktas_shape(claims: Claims) -> bool:
    """Elsewhere `uid` is often a directory's login name, which its user may be able to edit."""
    return bool(_id(claims, "uid") and _id(claims, "cid")) and str(claims.get("ver")).isdecimal()


def _entra_id(claims: Claims) -> str:
    tenant, user = _id(claims, "tid"), _id(claims, "oid")
    if tenant and user and " " not in tenant:
        return f"entra {tenant} {user}"
    return ""


def _groups_at_sign_in(id_token: Claims, userinfo: Claims | None) -> GroupClaim:
    """Many providers leave out the claim of someone who is in no group, so no claim means none."""
    own = read_groups(id_token)
    if own.names is not None:
        return own
    if userinfo is None:
        return GroupClaim(frozenset(), own.problem or NO_USERINFO)
    other = read_groups(userinfo)
    if other.names is not None:
        return other
    return GroupClaim(frozenset(), own.problem or other.problem)


def _email_at_sign_in(id_token: Claims, userinfo: Claims | None) -> str | None:
    """The ID token has the last word. One source cannot verify the other's address."""
    if "email" not in id_token:
        return None if userinfo is None else _verified_email(userinfo)
    if userinfo and userinfo.get("email") == id_token["email"] and not _states_verification(id_token):
        return _verified_email(userinfo)
    return _verified_email(id_token)


def _states_verification(claims: Claims) -> bool:
    return any(name in claims for name in _VERIFICATION_CLAIMS)


def _verified_email(claims: Claims) -> str:
    verified = next((claims[name] for name in _VERIFICATION_CLAIMS if name in claims), False)
    email = _text(claims, "email").lower()
    if str(verified).lower() in ("true", "1") and "@" in email and len(email) <= MAX_EMAIL:
        return email
    return ""


def _name(claims: Claims) -> str:
    return next(filter(None, (_text(claims, name) for name in _NAME_CLAIMS)), "")


def _id(claims: Claims, name: str) -> str:
    value = _text(claims, name)
    return value if len(value) <= MAX_SUBJECT else ""


def _text(claims: Claims, name: str) -> str:
    value = claims.get(name)
    if isinstance(value, str) and storable(value) == value:
        return value
    return ""
