"""Counts the deletions from SQLite's index of words, so that a compaction that was stopped is not forgotten."""

from django.db import migrations

# It starts at one, since an earlier `erase` or `prune` may have been stopped.
FORWARDS = [
    "create table routing_wordindex_removals (removed integer not null, compacted integer not null)",
    "insert into routing_wordindex_removals values (1, 0)",
    """create trigger routing_words_counted after delete on routing_decisionwords begin
        update routing_wordindex_removals set removed = removed + 1; end""",
]
BACKWARDS = ["drop trigger routing_words_counted", "drop table routing_wordindex_removals"]


def on_sqlite(statements):
    def run(apps, schema_editor):
        if schema_editor.connection.vendor == "sqlite":
            for statement in statements:
                schema_editor.execute(statement)

    return run


class Migration(migrations.Migration):
    dependencies = [("routing", "0016_revision_identities")]

    operations = [migrations.RunPython(on_sqlite(FORWARDS), on_sqlite(BACKWARDS))]
