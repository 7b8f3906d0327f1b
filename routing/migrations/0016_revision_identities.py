"""Each revision says which agents and groups it has, and not only what they are called."""

import json
import re
import secrets
import zlib

from django.db import migrations, models


def trace_identities(apps, schema_editor):
    """Follow each name through the stored revisions, by their renames and rollbacks."""
    revisions = apps.get_model("routing", "ConfigRevision").objects
    previous = {}
    for pk in list(revisions.filter(content__isnull=False).order_by("pk").values_list("pk", flat=True)):
        revision = revisions.get(pk=pk)
        config = json.loads(zlib.decompress(revision.content))
        restored = {}
        went_back = re.match(r"rollback to revision (\d+)", revision.summary)
        if went_back:
            restored = revisions.filter(pk=went_back[1]).values_list("identities", flat=True).first() or {}
        identities = {}
        for section in ("agents", "groups"):
            names = [item["name"] for item in config.get(section, [])]
            known = carried(previous.get(section, {}), revision.renamed.get(section, {})) | restored.get(section, {})
            identities[section] = {name: known.get(name) or secrets.token_hex(8) for name in names}
        revisions.filter(pk=pk).update(identities=identities)
        previous = identities


def carried(identities, renamed):
    new_name = {old: new for new, old in renamed.items()}
    kept = {name: identity for name, identity in identities.items() if name not in new_name}
    return kept | {new: identities.get(old) for new, old in renamed.items()}


class Migration(migrations.Migration):
    dependencies = [("routing", "0015_twins_and_sessions")]

    operations = [
        migrations.AddField("configrevision", "identities", models.JSONField(default=dict)),
        migrations.RunPython(trace_identities, migrations.RunPython.noop),
    ]
