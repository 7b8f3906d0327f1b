"""Chooses a new person's username. The log and policies go by it, so it must not pass for anyone else's."""

import itertools
import re
import unicodedata

from django.contrib.auth.models import User

from agents.base import THE_HUB
from routing.access.oidc.identity import Identity
from routing.access.rights import terminal_access
from routing.models import Key, Person
from routing.models.people import VISITORS

# Leaves room for a number in Django's 150 characters.
MAX_LENGTH = 140


def free_username(identity: Identity) -> str:
    wanted = _plain(identity.name)
    if wanted.lower() != identity.verified_email:
        wanted = wanted.partition("@")[0]  # an address that is not proven to be theirs
    wanted = wanted or "person"
    numbered = (f"{wanted}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([wanted], numbered) if not _is_taken(name))


def _plain(name: str) -> str:
    """Only ASCII, since other scripts have letters that look the same."""
    unaccented = unicodedata.normalize("NFKD", name[:MAX_LENGTH])
    return re.sub(r"[^A-Za-z0-9@.+_-]", "", ".".join(unaccented.split()))[:MAX_LENGTH].strip(".")


def _is_taken(name: str) -> bool:
    return (
        name.lower() in (VISITORS, THE_HUB.name, terminal_access().caller.name)
        or User.objects.filter(username__iexact=name).exists()
        or Key.objects.filter(name__iexact=name).exists()
        or Person.objects.filter(verified_email=name.lower()).exists()
    )
