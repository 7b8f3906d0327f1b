"""Makes transactions on every worker take turns."""

import hashlib

from django.db import connection


def lock_until_commit(name: str, *, shared: bool = False) -> None:
    """SQLite has one writer at a time anyway, and the hub's transactions there all begin as writers."""
    if connection.vendor == "postgresql":
        key = int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
        function = "pg_advisory_xact_lock_shared" if shared else "pg_advisory_xact_lock"
        connection.cursor().execute(f"select {function}(%s)", [key])
