"""Makes a deactivation final for sessions and sign-in links. Each holds its user's generation, and ends with it."""

from typing import Any

from django.contrib.auth.models import User
from django.db.models import F
from django.db.models.signals import pre_save
from django.dispatch import receiver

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
