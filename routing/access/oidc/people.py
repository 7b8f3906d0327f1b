"""Finds or makes the user whom the provider vouches for, and keeps their groups and e-mail in step with it."""

from django.conf import settings
from django.contrib.auth.models import User
from django.db import IntegrityError, transaction

from routing.access.oidc.identity import Identity
from routing.access.oidc.usernames import free_username
from routing.errors import Unauthenticated
from routing.models import GroupRole, Person

CREATE_ATTEMPTS = 3


def belongs_to_provider(user: User) -> bool:
    """Such a person has no password here, since it would outlive their removal there."""
    return bool(settings.HUB_OIDC_ISSUER) and Person.objects.filter(user=user).exclude(subject="").exists()


def user_at_sign_in(identity: Identity) -> User:
    person = _active_person(identity)
    _update(person, identity, even_if_older=True)
    return User.objects.get(pk=person.user_id)


def user_of_token(identity: Identity) -> User:
    """It writes only for a token that has news."""
    person = _active_person(identity)
    if _has_news(person, identity):
        _update(person, identity, even_if_older=False)
    return person.user


def _active_person(identity: Identity) -> Person:
    person = _find_or_create(identity)
    if not person.user.is_active:
        raise Unauthenticated("This account has been deactivated. Ask an admin of the hub.")
    return person


def _find_or_create(identity: Identity) -> Person:
    """Only the issuer and subject find a person. A name or an e-mail never does."""
    known = Person.objects.select_related("user").filter(issuer=identity.issuer, subject=identity.subject)
    for _ in range(CREATE_ATTEMPTS):
        person = known.first()
        if person:
            return person
        try:
            return _create(identity)
        except IntegrityError:
            continue  # another request has just made this person, or taken the name
    return known.get()


@transaction.atomic
def _create(identity: Identity) -> Person:
    user = User.objects.create_user(free_username(identity))
    person = Person.objects.create(user=user, issuer=identity.issuer, subject=identity.subject)
    _update(person, identity, even_if_older=True)
    return person


def _has_news(person: Person, identity: Identity) -> bool:
    """A token that is older than what the hub last heard must not bring back a group."""
    if not identity.issued or identity.issued < person.claims_issued:
        return False
    if identity.groups is not None:
        if identity.issued > person.claims_issued:
            return True
        joining, leaving = _moves(person, identity.groups)
        if joining or leaving:
            return True
    return identity.verified_email not in (None, person.verified_email)


@transaction.atomic
def _update(person: Person, identity: Identity, *, even_if_older: bool) -> None:
    person = Person.objects.select_for_update().get(pk=person.pk)
    if identity.issued < person.claims_issued and not even_if_older:
        return
    if identity.verified_email is not None and identity.verified_email != person.verified_email:
        person.verified_email = person.user.email = identity.verified_email
        person.save(update_fields=["verified_email"])
        person.user.save(update_fields=["email"])
    if identity.groups is not None:
        Person.objects.filter(pk=person.pk).update(claims_issued=max(identity.issued, person.claims_issued))
        joining, leaving = _moves(person, identity.groups)
        if joining:
            person.user.groups.add(*joining)
        if leaving:
            person.user.groups.remove(*leaving)


def _moves(person: Person, claimed: frozenset[str]) -> tuple[set[int], set[int]]:
    """The groups to join and to leave. Those with no `oidc_group` are an admin's to fill."""
    followed = GroupRole.objects.exclude(oidc_group="")
    wanted = {group for group, name in followed.values_list("group", "oidc_group") if name in claimed}
    current = set(followed.filter(group__user=person.user_id).values_list("group", flat=True))
    return wanted - current, current - wanted
