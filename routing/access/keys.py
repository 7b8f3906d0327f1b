"""Checks an API key, and says what it is allowed."""

from collections.abc import Awaitable, Callable, Mapping

from agents.base import Caller
from routing.access.rights import Access
from routing.errors import Unauthenticated
from routing.models import Key

# The keys that are not revoked, by their digests.
Keys = Mapping[str, Access]


def is_token(secret: str) -> bool:
    """A JWT has dots between its parts, and a key has none."""
    return "." in secret


async def authenticate(secret: str, keys: Keys, reload: Callable[[], Awaitable[Keys]]) -> Access:
    """`reload` is for a key that is not among `keys`: it may have been made a moment ago."""
    digest = Key.digest_of(secret)
    if digest not in keys:
        keys = await reload()
    access = keys.get(digest)
    if not access:
        raise Unauthenticated("This API key is unknown or has been revoked.")
    if access.has_expired:
        raise Unauthenticated("This API key has expired.")
    return access


def key_access(key: Key) -> Access:
    access = Access(
        Caller(key.name, kind="key", pk=key.pk),
        expires=key.expires,
        admin=key.admin,
        delegate=key.delegate,
        match_users=key.match_users,
        read_text=key.read_text,
        monthly_cost=key.monthly_cost,
        revocable=True,
    )
    return access.limited_by(key)
