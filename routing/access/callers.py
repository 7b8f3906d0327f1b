"""A caller as the database names it: `kind:pk:user`. Nothing else takes that text apart."""

from dataclasses import dataclass
from typing import cast, get_args

from django.db.models import Q

from agents.base import Caller, CallerKind


@dataclass(frozen=True)
class CallerId:
    kind: CallerKind
    # The key's or login's row.
    pk: int
    user: str

    @classmethod
    def parse(cls, owner: str) -> "CallerId | None":
        """Parse a row's `owner`. Return None if it cannot be read, so that its caller gets nothing."""
        kind, _, rest = owner.partition(":")
        pk, separator, user = rest.partition(":")
        if kind not in get_args(CallerKind) or not (separator and pk.isascii() and pk.isdecimal()):
            return None
        return cls(cast(CallerKind, kind), int(pk), user)

    def is_of_account(self, caller: Caller) -> bool:
        """Whether it is the same key or login, whichever end user that spoke for."""
        return (self.kind, self.pk) == (caller.kind, caller.pk)


def visible_to(caller: Caller, field: str = "owner") -> Q:
    """The caller's own rows. A key that names no end user sees those of all its users, so that it can tell them."""
    if caller.user:
        return Q(**{field: caller.id})
    return Q(**{f"{field}__startswith": caller.id})


def owned_by_kind(kind: CallerKind) -> Q:
    return Q(owner__startswith=f"{kind}:")


def may_be_end_user(name: str) -> Q:
    """Match the rows that may be this end user's. A name may hold a colon, so check `CallerId.user` too."""
    return Q(owner__endswith=f":{name}")
