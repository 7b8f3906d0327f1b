"""Chooses a new person's username. The log and policies go by it, so it must not pass for anyone else's."""

import itertools
import unicodedata
from collections import defaultdict

from django.contrib.auth.models import User

from agents.base import THE_HUB
from routing.access.oidc.identity import Identity
from routing.access.rights import terminal_access
from routing.models import Key, Person
from routing.models.people import VISITORS

# Leaves room for a number in Django's 150 characters.
MAX_LENGTH = 140

# Words in Unicode's names of the letters and marks that show nothing.
_INVISIBLE = ("FILLER", "VARIATION SELECTOR", "GRAPHEME JOINER", "VOWEL INHERENT")
# Letters of other scripts that can spell a whole Latin name, each beside the letter that it resembles.
_AS_LATIN = str.maketrans(
    "АВЕЅІЈКМНОРСТУХԚԜҺӀасԁеһіјкӏорԛѕԝхуΑΒΕΖΗΙΚΜΝΟΡΤΥΧϹͿαικνορυχϲϳՍՏՕահոսցզօ",
    "ABESIJKMHOPCTYXQWhIacdehijklopqswxyABEZHIKMNOPTYXCJaikvopuxcjUSOwhnugqo",
)


def free_username(identity: Identity) -> str:
    wanted = _plain(identity.name)
    if wanted.lower() != identity.verified_email:
        wanted = wanted.partition("@")[0]  # an address that is not proven to be theirs
    wanted = wanted or "person"
    taken = _taken_by_length()
    numbered = (f"{wanted}-{number}" for number in itertools.count(2))
    candidates = itertools.chain([wanted], numbered)
    return next(name for name in candidates if not any(_look_alike(name, other) for other in taken[len(name)]))


def _plain(name: str) -> str:
    """Keep the visible letters and digits of any script. A Latin letter loses its accents."""
    kept: list[str] = []
    for character in ".".join(unicodedata.normalize("NFKD", name[:MAX_LENGTH]).split()):
        if any(word in unicodedata.name(character, "") for word in _INVISIBLE):
            continue
        is_mark = unicodedata.category(character) in ("Mn", "Mc")
        is_part_of_letter = is_mark and kept and not kept[-1].isascii()
        if character.isalnum() or character in "@.+_-" or is_part_of_letter:
            kept.append(character)
    return unicodedata.normalize("NFKC", "".join(kept))[:MAX_LENGTH].strip(".")


def _taken_by_length() -> dict[int, list[str]]:
    names = [
        *(VISITORS, THE_HUB.name, terminal_access().caller.name),
        *User.objects.values_list("username", flat=True),
        *Key.objects.values_list("name", flat=True),
        *Person.objects.exclude(verified_email="").values_list("verified_email", flat=True),
    ]
    by_length = defaultdict(list)
    for name in names:
        by_length[len(name)].append(name)
    return by_length


def _look_alike(name: str, other: str) -> bool:
    """Compare two names of one length, in any case."""
    if name.casefold() == other.casefold():
        return True
    if name.isascii() and other.isascii():
        return False
    first, second = (each.translate(_AS_LATIN).lower() for each in (name, other))
    return first == second or _differs_only_in_foreign_letters(name, other)


def _differs_only_in_foreign_letters(name: str, other: str) -> bool:
    """Among Latin letters, one from outside ASCII may be drawn like any of them. No table lists them all."""
    shares_latin = False
    for first, second in zip(name, other, strict=True):
        if first.lower() == second.lower():
            shares_latin = shares_latin or (first.isascii() and first.isalpha())
        elif first.isascii() == second.isascii():
            return False
    return shares_latin
