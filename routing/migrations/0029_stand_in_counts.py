"""Renames the rollups' counts of stand-ins, whose old name was the word for a hand-over."""

from django.db import migrations


def rename_counts(apps, schema_editor):
    rollups = apps.get_model("routing", "Rollup").objects.using(schema_editor.connection.alias)
    for rollup in list(rollups.filter(counts__has_key="handovers")):
        rollup.counts["stand_ins"] = rollup.counts.pop("handovers")
        rollup.save(update_fields=["counts"])


class Migration(migrations.Migration):
    dependencies = [("routing", "0028_accounts")]

    operations = [migrations.RunPython(rename_counts, migrations.RunPython.noop)]
