"""Finds the account that an identity belongs to, and links the accounts that turn out to be one person's."""

from django.db.models import Q

from routing.access import twins
from routing.access.oidc.identity import Identity, okta_id
from routing.models import Person

# How the ids of Okta's users and applications begin.
_OKTA_IDS = ("00u", "0oa")


def recognise(identity: Identity) -> Person | None:
    """Only ids that the provider assigns find a person. A name or an e-mail never does.

    Of twins, it returns the one that such tokens have always led to, since that one has their conversations.
    """
    known = _candidates(identity)
    unlinked = [person for person in known if _should_link(person, identity)]
    for person in sorted(unlinked, key=lambda person: person.subject != identity.subject):
        twins.link(person, identity.provider_id)
    if unlinked:
        known = _candidates(identity)
    if identity.okta_login:
        theirs = [person for person in known if person.provider_id == okta_id(identity.subject)]
        for_tokens = [person for person in theirs if person.subject != identity.subject]
        if for_tokens:
            return _with_subject(for_tokens, identity.okta_login) or for_tokens[0]
        return _with_subject(known, identity.subject)
    own = _with_subject(known, identity.subject)
    return own or next(iter(known), None)


def _candidates(identity: Identity) -> list[Person]:
    """The `sub` of Okta's ID token is the `uid` of its access tokens."""
    subjects = {identity.subject, identity.okta_login} - {""}
    matches = Q(subject__in=subjects) | Q(provider_id=identity.provider_id or okta_id(identity.subject))
    people = Person.objects.select_related("user").filter(matches, issuer=identity.issuer)
    return list(people.order_by("is_twin", "pk"))


def _with_subject(people: list[Person], subject: str) -> Person | None:
    return next((person for person in people if person.subject == subject), None)


def _should_link(person: Person, identity: Identity) -> bool:
    """An account is linked once. Whoever takes over its person's login afterwards does not get it."""
    if person.provider_id or not identity.provider_id:
        return False
    return person.subject == identity.subject or _was_made_for_login(person, identity)


def _was_made_for_login(person: Person, identity: Identity) -> bool:
    """Whether an account whose subject is the token's login was made by that person's own tokens.

    A login can be edited to equal another person's id, an application's id, or a login that a colleague has given up.
    """
    login = identity.okta_login
    if person.user.last_login and person.is_identified:
        return False
    if "@" not in login:
        return not (person.user.last_login or login.startswith(_OKTA_IDS))
    holders = Person.objects.filter(issuer=identity.issuer, verified_email=login.lower())
    holders = holders.exclude(subject__in=[identity.subject, login]).exclude(provider_id=identity.provider_id)
    return not holders.exists()
