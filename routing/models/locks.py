"""Makes transactions on every worker take turns."""

import hashlib

from django.db import connection


def lock_until_commit(name: str) -> None:
    """SQLite has one writer at a time anyway, and the hub's transactions there all begin as writers."""
    if connection.vendor == "postgresql":
        key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
        connection.cursor().execute("select pg_advisory_xact_lock(%s)", [key])
