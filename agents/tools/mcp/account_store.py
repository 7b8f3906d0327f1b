"""Keeps one person's values for one MCP server in the database, encrypted, where every worker finds them."""

from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from django.contrib.auth import get_user_model
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone

from agents.config.spec import McpServerSpec
from agents.models import AccountRecord, McpServer
from agents.support import database, encryption

if TYPE_CHECKING:
    from mcp.client.oauth import StoreKey

# The hub's own keys, beside the SDK's. The first has the names of the tools that the server listed for the person.
TOOL_NAMES = "tool names"
# This has what the server last asked for when it refused their token, such as a further scope.
CHALLENGE = "challenge"


def stored_server(spec: McpServerSpec) -> QuerySet[McpServer]:
    """Return the server's row, unless its name has come to mean another server or client than `spec` does."""
    return McpServer.objects.filter(name=spec.name, **{field: getattr(spec, field) for field in McpServer.IDENTITY})


def unseal(record: AccountRecord) -> Any:
    return encryption.decrypt(_purpose(record), record.sealed)


def _purpose(record: AccountRecord) -> str:
    """Name the row, so that a value that is copied to another person's or server's cannot be read there."""
    return f"account record {record.server_id} {record.user_id} {record.key}"


@dataclass(frozen=True)
class AccountStore:
    """This is the SDK's `OAuthStore`. The SDK builds its lock on `compare_and_set`, so one worker refreshes a token."""

    spec: McpServerSpec
    person: int

    async def get(self, key: "StoreKey", /) -> str | None:
        value: str | None = await database.run_with_timeout(self.read, _key_of(key))
        return value

    async def compare_and_set(
        self, key: "StoreKey", expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        return await database.run(self._swap, _key_of(key), expected, value, ttl)

    def records(self) -> QuerySet[AccountRecord]:
        return AccountRecord.objects.filter(server__in=stored_server(self.spec), user=self.person)

    def read(self, key: str) -> Any:
        return _live_value(self.records().filter(key=key).first())

    def write(self, key: str, value: Any) -> None:
        self._swap(key, self.read(key), value, None)

    def _swap(self, key: str, expected: Any, value: Any, ttl: int | None) -> bool:
        record = self.records().filter(key=key).first()
        if _live_value(record) != expected:
            return False
        expires = None if ttl is None else timezone.now() + timedelta(seconds=ttl)
        if record is None:
            return value is None or self._create(key, value, expires)
        unchanged = AccountRecord.objects.filter(pk=record.pk, sealed=record.sealed)
        if value is None:
            return bool(unchanged.delete()[0])
        return bool(unchanged.update(sealed=encryption.encrypt(_purpose(record), value), expires=expires))

    def _create(self, key: str, value: Any, expires: Any) -> bool:
        """Lock the server and the person, so that nothing is added just after their records have been removed."""
        AccountRecord.objects.filter(expires__lte=timezone.now()).delete()
        try:
            with transaction.atomic():
                server = stored_server(self.spec).select_for_update().get()
                user = get_user_model().objects.select_for_update().get(pk=self.person, is_active=True)
                record = AccountRecord(server=server, user=user, key=key, expires=expires)
                record.sealed = encryption.encrypt(_purpose(record), value)
                record.save()
        except IntegrityError:
            return False
        return True


def _key_of(key: "StoreKey") -> str:
    return AccountRecord.TOKENS if key.kind == "tokens" else str(key)


def _live_value(record: AccountRecord | None) -> Any:
    if record is None or (record.expires and record.expires <= timezone.now()):
        return None
    return unseal(record)
