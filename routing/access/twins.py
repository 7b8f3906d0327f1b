"""Twins are accounts that the identity provider has shown to be one person's.

Each keeps its own conversations. They have one set of groups, and whatever bars one of them bars them all.
"""

import re
from collections.abc import Iterable
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.signals import m2m_changed
from django.dispatch import receiver

from routing.access.groups import UPGRADED_ACCOUNTS, sync_staff
from routing.models import Person

Membership = User.groups.through


def accounts_of(person: Person) -> QuerySet[Person]:
    """Return the person's own row, and those of their twins."""
    if not person.provider_id:
        return Person.objects.filter(pk=person.pk)
    return Person.objects.filter(issuer=person.issuer, provider_id=person.provider_id)


def with_twins(users: Iterable[int]) -> set[int]:
    """Return these users' ids, and those of their twins."""
    found = set(users)
    for person in Person.objects.filter(user__in=found).exclude(provider_id=""):
        found.update(accounts_of(person).values_list("user", flat=True))
    return found


def active_users() -> QuerySet[User]:
    """Return the users who are active, and have no twin who is not."""
    deactivated_twins = Person.objects.filter(
        provider_id__gt="",
        issuer=OuterRef("person__issuer"),
        provider_id=OuterRef("person__provider_id"),
        user__is_active=False,
    )
    return User.objects.filter(~Exists(deactivated_twins), is_active=True)


def is_active(user: User) -> bool:
    return active_users().filter(pk=user.pk).exists()


def with_likely_twins(users: Iterable[int]) -> set[int]:
    """Like `with_twins`, but it adds namesakes until the provider has said who both are. Use it only to bar someone.

    A twin is found out only when it is next used, and a call of its own may be waiting before that.
    """
    found = with_twins(users)
    people = Person.objects.exclude(subject="").select_related("user")
    for person in people.filter(user__in=list(found)):
        others = people.filter(issuer=person.issuer)
        if person.is_identified:
            others = others.filter(is_identified=False)
        if person.user.last_login:  # of two twins, only one is the browser's
            others = others.filter(user__last_login=None)
        names = _names(person)
        found.update(other.user_id for other in others if names & _names(other))
    return with_twins(found)


def _names(person: Person) -> set[str]:
    """A twin's username is the other's with a number, and either may have lost its domain."""
    stem = re.sub(r"-\d+$", "", person.user.username).partition("@")[0]
    return {name.casefold() for name in (stem, person.verified_email, person.subject) if name}


@transaction.atomic
def link(person: Person, provider_id: str) -> None:
    """Record who the account's person is, which makes it a twin of any other account of theirs."""
    accounts = Person.objects.filter(issuer=person.issuer, provider_id=provider_id)
    is_twin = accounts.exists()
    unlinked = Person.objects.filter(pk=person.pk, provider_id="")
    if unlinked.update(provider_id=provider_id, is_twin=is_twin, is_identified=True) and is_twin:
        _pool_groups(list(accounts.select_for_update()))


def _pool_groups(accounts: list[Person]) -> None:
    """They get the groups that an admin gave any of them, and those that the provider stated last."""
    newest = max(accounts, key=lambda person: person.claims_issued)
    users = [person.user_id for person in accounts]
    by_hand = Q(group__role=None) | Q(group__role__oidc_group="")
    kept = Membership.objects.filter(by_hand | Q(user=newest.user_id), user__in=users)
    limited = User.objects.filter(pk__in=users, groups__allowance__isnull=False).exclude(groups__name=UPGRADED_ACCOUNTS)
    if limited.exists():  # the twin was put there only because it lacked the person's groups
        kept = kept.exclude(group__name=UPGRADED_ACCOUNTS)
    _set_groups(users, set(kept.values_list("group", flat=True)))
    accounts_of(newest).update(claims_issued=newest.claims_issued)


def _set_groups(users: Iterable[int], groups: set[int]) -> None:
    """It writes the table itself, which sends no signal of a change in membership."""
    Membership.objects.filter(user__in=users).exclude(group__in=groups).delete()
    rows = [Membership(user_id=user, group_id=group) for user in users for group in groups]
    Membership.objects.bulk_create(rows, ignore_conflicts=True)
    sync_staff()


@receiver(m2m_changed, sender=Membership)
def _copy_groups_to_twins(instance: Any, action: str, reverse: bool, pk_set: set[int] | None, **kwargs: Any) -> None:
    """`instance` is the user, or with `reverse` the group whose members changed."""
    if not action.startswith("post_"):
        return
    changed = (pk_set or set()) if reverse else {instance.pk}
    for person in Person.objects.filter(user__in=changed).exclude(provider_id=""):
        twins = list(accounts_of(person).exclude(pk=person.pk).values_list("user", flat=True))
        if twins:
            groups = Membership.objects.filter(user=person.user_id).values_list("group", flat=True)
            _set_groups(twins, set(groups))
