from collections.abc import Sequence
from typing import Any

from django.contrib.auth.models import User
from django.core.management import CommandError
from django.core.management.commands import loaddata
from django.db import connection

from agents.models import ConfigToken
from agents.starter import demo
from hubsite.boot import setup
from hubsite.management.base import explained
from routing.access.callers import CallerId
from routing.access.groups import ensure_everyone, make_room_for_dump
from routing.config import revisions, store
from routing.models import Conversation, Decision, Key, ToolCall


class Command(loaddata.Command):
    """Django's own, but it can load a whole hub's dump into a new hub, and running hubs then reload."""

    def execute(self, *args: Any, **options: Any) -> Any:
        with explained():
            setup.prepare()
            return super().execute(*args, **options)

    def save_obj(self, obj: Any) -> bool:
        """Refuse a whole hub's dump, known by its ConfigToken row, if it could overwrite rows with the same ids."""
        if self._in_use and isinstance(obj.object, ConfigToken):
            raise CommandError(
                "this hub is already in use, and nothing was loaded. Load a dump into an empty database."
            )
        return super().save_obj(obj)

    def loaddata(self, fixture_labels: Sequence[str]) -> None:
        self._in_use = store.is_configured() or Key.objects.exists()
        if self._in_use:
            with revisions.recording("terminal", "loaddata"):
                super().loaddata(fixture_labels)
        else:
            demo.clear()  # the dump has its own shop and house, and its own history
            make_room_for_dump()
            super().loaddata(fixture_labels)
            ensure_everyone()
        demo.seed_if_empty()
        if connection.vendor == "postgresql":
            _advance_id_sequences()
        with ConfigToken.change():  # a new revision makes running hubs reload
            pass


def _advance_id_sequences() -> None:
    """A dump has no sequences. A new key or login must not get a deleted one's id, and its conversations with it."""
    models: tuple[Any, ...] = (Conversation, Decision, ToolCall)
    owners: set[str] = set()
    for model in models:
        owners.update(model.objects.order_by().values_list("owner", flat=True).distinct())
    callers = [caller for caller in map(CallerId.parse, owners) if caller]
    for kind, model in (("key", Key), ("login", User)):
        used = [caller.pk for caller in callers if caller.kind == kind]
        highest = max([0, *used, *model.objects.values_list("pk", flat=True)])
        if highest:
            sql = "select setval(pg_get_serial_sequence(%s, 'id'), %s)"
            connection.cursor().execute(sql, [model._meta.db_table, highest])
