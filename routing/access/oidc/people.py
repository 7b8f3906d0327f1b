"""Finds or makes the user whom the provider vouches for, and keeps their groups and e-mail in step with it."""

import time
from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import IntegrityError, transaction

from routing.access import twins
from routing.access.oidc.identity import Identity
from routing.access.oidc.recognition import recognise
from routing.access.oidc.usernames import free_username
from routing.errors import Unauthenticated
from routing.models import GroupRole, Person

CREATE_ATTEMPTS = 3
# How long the provider's word holds. A removal there shows only when it next speaks, so that must be each working day.
STATEMENT_LIFE = timedelta(hours=12)


def belongs_to_provider(user: User) -> bool:
    """Return whether the user is the provider's. If so they get no password, which would outlive their removal."""
    return bool(settings.HUB_OIDC_ISSUER) and Person.objects.filter(user=user).exclude(subject="").exists()


def follows_any_group() -> bool:
    return GroupRole.objects.exclude(oidc_group="").exists()


def user_at_sign_in(identity: Identity) -> User:
    person = _active_person(identity)
    _update(person, identity, even_if_older=True)
    return User.objects.get(pk=person.user_id)


def user_of_token(identity: Identity) -> User:
    """Return the token's user. Their groups and e-mail are written only if the token changes them."""
    person = _active_person(identity)
    if _has_news(person, identity):
        _update(person, identity, even_if_older=False)
        return User.objects.get(pk=person.user_id)
    return person.user


def has_stale_groups(user: User, identity: Identity) -> bool:
    """Whether they hold a group that this token does not name, and that the provider has not stated for too long."""
    stated = user.person.claims_issued
    if not stated or time.time() - stated <= STATEMENT_LIFE.total_seconds():
        return False
    _, unconfirmed = _moves(user.person, identity.groups.names or frozenset())
    return bool(unconfirmed)


def _active_person(identity: Identity) -> Person:
    person = _find_or_create(identity)
    if not person.is_identified:
        Person.objects.filter(pk=person.pk).update(is_identified=True)
    if not person.user.is_active or (person.provider_id and not twins.is_active(person.user)):
        raise Unauthenticated("This account has been deactivated. Ask an admin of the hub.")
    return person


def _find_or_create(identity: Identity) -> Person:
    for _ in range(CREATE_ATTEMPTS):
        try:
            return recognise(identity) or _create(identity)
        except IntegrityError:
            continue  # another request has just made or linked this person, or taken the name
    return recognise(identity) or _create(identity)


@transaction.atomic
def _create(identity: Identity) -> Person:
    person = Person.objects.create(
        user=User.objects.create_user(free_username(identity)),
        issuer=identity.issuer,
        subject=identity.subject,
        provider_id=identity.provider_id,
        is_identified=True,
    )
    if identity.groups.names and not identity.issued:  # they must still go stale
        identity = replace(identity, issued=int(time.time()))
    _update(person, identity, even_if_older=True)
    return Person.objects.select_related("user").get(pk=person.pk)


def _has_news(person: Person, identity: Identity) -> bool:
    """A token that is older than what the hub last heard must not bring back a group."""
    if not identity.issued or identity.issued < person.claims_issued:
        return False
    if identity.groups.names is not None:
        if identity.issued > person.claims_issued:
            return True
        joining, leaving = _moves(person, identity.groups.names)
        if joining or leaving:
            return True
    return identity.verified_email not in (None, person.verified_email)


@transaction.atomic
def _update(person: Person, identity: Identity, *, even_if_older: bool) -> None:
    """What the provider says holds for the person's twins too."""
    accounts = twins.accounts_of(person)
    last_issued = max(account.claims_issued for account in accounts.select_for_update().order_by("pk"))
    if identity.issued < last_issued and not even_if_older:
        return
    email = identity.verified_email
    if email is not None:
        outdated = accounts.exclude(verified_email=email)
        User.objects.filter(person__in=outdated).update(email=email)
        outdated.update(verified_email=email)
    if identity.groups.names is not None:
        accounts.update(claims_issued=max(identity.issued, last_issued))
        joining, leaving = _moves(person, identity.groups.names)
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
