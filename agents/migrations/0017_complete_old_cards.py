"""A card that was read before agents took files lists no types of file, until it is next read."""

from django.db import migrations


def add_file_types(apps, schema_editor):
    agents = apps.get_model("agents", "AgentConfig").objects
    for pk, card in list(agents.values_list("pk", "advert")):
        if card and "accepts" not in card:
            agents.filter(pk=pk).update(advert=card | {"accepts": []})


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0016_editable_candidate"),
    ]

    operations = [
        migrations.RunPython(add_file_types, migrations.RunPython.noop),
    ]
