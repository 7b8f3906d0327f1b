"""Lengthens a SQLite hub's log with copies of its first ten requests, spread over 30 days."""

import sqlite3
from contextlib import closing
from pathlib import Path

_WHEN = "datetime('now', printf('-%d seconds', 60 + 2592000 - i * 2592000.0 / :rounds))"
_ID = "printf('%032x', i * 10 + row_number() over (partition by i))"
_RANDOM = "lower(hex(randomblob(16)))"
_FRESH = {
    "routing_decision": {"id": _ID, "created": _WHEN, "counted": "1"},
    "routing_conversation": {"id": _RANDOM, "updated": _WHEN},
    "routing_exchange": {"id": "null", "decision": _ID, "created": _WHEN, "fingerprint": _RANDOM},
}
# Each copy has its original's words and one of its own, so that the vocabulary grows with the log.
_WORDS = """insert into routing_decisionwords (decision_id, text)
    select copy.id, seed.text || ' n' || copy.rowid from routing_decision copy join (
        select message, text from routing_decision join routing_decisionwords on decision_id = routing_decision.id
        group by message) seed using (message)
    where copy.id not in (select decision_id from routing_decisionwords) order by copy.created"""


def lengthen(database: Path, count: int) -> None:
    with closing(sqlite3.connect(database, isolation_level=None, timeout=60)) as connection:
        connection.execute("pragma cache_size = -500000")
        for table, fresh in _FRESH.items():
            columns = [row[1] for row in connection.execute(f"pragma table_info({table})")]
            values = ", ".join(fresh.get(column, f'"{column}"') for column in columns)
            connection.execute(
                f"""with recursive n(i) as (select 1 union all select i + 1 from n where i < :rounds),
                seeds as materialized (select * from {table} limit 10)
                insert into {table} select {values} from n cross join seeds""",
                {"rounds": count // 10},
            )
        connection.execute(_WORDS)
        connection.execute("pragma wal_checkpoint(truncate)")
