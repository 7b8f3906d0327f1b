import hashlib
import json
import zlib

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

# The fields that a form showed in a box of several lines, by section of a revision.
FIELDS = {"agents": ("description", "prompt"), "policies": ("when",)}


def plain(text):
    return text.replace("\r\n", "\n").replace("\r", "\n")


def roster(agents):
    described = sorted(agents.filter(enabled=True, routed=True).values_list("name", "description"))
    return hashlib.sha256(json.dumps(described).encode()).hexdigest()[:16]


def mend_rows(apps, schema_editor):
    """Take the browser's carriage returns out of stored texts. What the router learned stays current."""
    agents = apps.get_model("agents", "AgentConfig").objects
    old_roster = roster(agents)
    for section, rows in (("agents", agents), ("policies", apps.get_model("routing", "Policy").objects)):
        for field in FIELDS[section]:
            for pk, text in list(rows.filter(**{f"{field}__contains": "\r"}).values_list("pk", field)):
                rows.filter(pk=pk).update(**{field: plain(text)})
    if roster(agents) != old_roster:
        apps.get_model("routing", "LearnedExample").objects.filter(roster=old_roster).update(roster=roster(agents))


def mend_revisions(apps, schema_editor):
    """Do the same to what each revision holds, or the hub would record the upgrade as a change."""
    revisions = apps.get_model("routing", "ConfigRevision").objects
    for pk in list(revisions.filter(content__isnull=False).values_list("pk", flat=True)):
        stored = zlib.decompress(revisions.get(pk=pk).content)
        config = json.loads(stored)
        for section, fields in FIELDS.items():
            for item in config.get(section, []):
                item.update({field: plain(item[field]) for field in fields if field in item})
        if config != json.loads(stored):
            filled = {section: items for section, items in config.items() if items}
            digest = hashlib.sha256(json.dumps(filled, sort_keys=True).encode()).hexdigest()
            revisions.filter(pk=pk).update(content=zlib.compress(json.dumps(config).encode()), digest=digest)


class Migration(migrations.Migration):
    dependencies = [("agents", "0014_transcripts_and_candidates"), ("routing", "0033_approvals_by_digest")]

    operations = [
        migrations.CreateModel(
            name="KeyEvent",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("at", models.DateTimeField(default=django.utils.timezone.now)),
                ("by", models.CharField(max_length=200)),
                ("action", models.CharField(max_length=16)),
                (
                    "key",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="events", to="routing.key"
                    ),
                ),
            ],
            options={"ordering": ["id"], "default_permissions": ()},
        ),
        migrations.RunPython(mend_rows, migrations.RunPython.noop),
        migrations.RunPython(mend_revisions, migrations.RunPython.noop),
    ]
