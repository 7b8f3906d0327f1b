"""Makes a deactivation final. Sessions and sign-in links end with their user's generation, and connections go."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import F
from django.db.models.signals import post_save, pre_save
from django.dispatch import receiver

from agents.models import AccountRecord
from routing.access.twins import with_twins
from routing.models import Person


def generation_of(user: int) -> int:
    return Person.objects.filter(user=user).values_list("session_generation", flat=True).first() or 0


def end_sessions(user: int) -> None:
    """End every session and sign-in link of the user and their twins."""
    Person.objects.get_or_create(user_id=user)
    Person.objects.filter(user__in=with_twins([user])).update(session_generation=F("session_generation") + 1)


@receiver(pre_save, sender=User)
def _end_sessions_on_change(instance: User, raw: bool, update_fields: frozenset[str] | None, **kwargs: Any) -> None:
    """Reactivating ends them too, since the deactivation may have been made in the database itself."""
    if raw or (update_fields is not None and "is_active" not in update_fields):
        return
    if User.objects.filter(pk=instance.pk).exclude(is_active=instance.is_active).exists():
        end_sessions(instance.pk)
        _remove_connections(instance.pk)


@receiver(post_save, sender=User)
def _remove_late_connections(instance: User, raw: bool, **kwargs: Any) -> None:
    """Remove any connection that was made just before the deactivation was written."""
    if not (raw or instance.is_active):
        _remove_connections(instance.pk)


def _remove_connections(user: int) -> None:
    AccountRecord.objects.filter(user__in=with_twins([user])).delete()
