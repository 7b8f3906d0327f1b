"""Keeps true what groups imply: that there is an `everyone`, and who is staff through a group."""

from typing import Any

from django.apps import AppConfig
from django.apps.registry import Apps
from django.contrib.auth.models import Group, User
from django.db import models
from django.db.models.signals import m2m_changed, post_delete, post_migrate, post_save, pre_delete
from django.dispatch import receiver

from routing.models import GroupRole, Person
from routing.models.people import EVERYONE

# Made by the upgrade, for the accounts that relied on a default `everyone`.
UPGRADED_ACCOUNTS = "upgraded-accounts"


def ensure_everyone() -> None:
    """Create the group `everyone` if it is missing. It starts with no allowance."""
    Group.objects.get_or_create(name=EVERYONE)


def make_room_for_dump() -> None:
    """Delete `everyone`, since a dump has its own, perhaps under another id. Call `ensure_everyone` afterwards."""
    for group in Group.objects.filter(name=EVERYONE):
        group.name = ""
        group.delete()


def sync_staff() -> None:
    """Make the members of staff groups staff, and undo that for those who left. Staff made by hand stay so."""
    for user in User.objects.filter(groups__role__staff=True, is_staff=False).distinct():
        Person.objects.update_or_create(user=user, defaults={"staff_by_group": True})
        User.objects.filter(pk=user.pk).update(is_staff=True)
    left = Person.objects.filter(staff_by_group=True).exclude(user__groups__role__staff=True)
    former = list(left.values_list("user", flat=True))
    if former:
        User.objects.filter(pk__in=former, is_superuser=False).update(is_staff=False)
        Person.objects.filter(user__in=former).update(staff_by_group=False)


@receiver(post_migrate)
def _migrated(sender: AppConfig, apps: Apps | None = None, **kwargs: Any) -> None:
    """`flush` sends this too, with no `apps`. In an earlier state, the name was free for any group."""
    is_current = apps is None or "person" in apps.all_models["routing"]
    if sender.label == "routing" and is_current:
        ensure_everyone()


@receiver(pre_delete, sender=Group)
def _keep_everyone(instance: Group, **kwargs: Any) -> None:
    if instance.name == EVERYONE:
        raise models.ProtectedError(f"The group {EVERYONE} cannot be removed.", {instance})


@receiver(m2m_changed, sender=User.groups.through)
def _membership_changed(action: str, **kwargs: Any) -> None:
    if action.startswith("post_"):
        sync_staff()


@receiver([post_save, post_delete], sender=GroupRole)
def _role_changed(raw: bool = False, **kwargs: Any) -> None:
    if not raw:
        sync_staff()
