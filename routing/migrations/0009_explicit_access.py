from django.db import migrations


def make_all_explicit(apps, schema_editor):
    """An empty list of agents meant all of them."""
    for name in ("Key", "Allowance"):
        model = apps.get_model("routing", name)
        listing = [row.pk for row in model.objects.all() if row.agents]
        model.objects.filter(pk__in=listing).update(all_agents=False)


def free_the_name_everyone(apps, schema_editor):
    """The name now means people in no other group. A group that has it keeps its members under another."""
    groups = apps.get_model("auth", "Group").objects
    name = "everyone-old"
    while groups.filter(name=name).exists():
        name += "-old"
    groups.filter(name="everyone").update(name=name)


class Migration(migrations.Migration):
    dependencies = [("routing", "0008_people")]

    operations = [
        migrations.RunPython(make_all_explicit, migrations.RunPython.noop),
        migrations.RunPython(free_the_name_everyone, migrations.RunPython.noop),
    ]
