from django.db import migrations
from django.db.models import OuterRef, Subquery


def let_staff_read_text(apps, schema_editor):
    """Staff could read messages before that took a permission."""
    if not (staff := apps.get_model("auth", "User").objects.filter(is_staff=True, is_superuser=False)):
        return
    kind, _ = apps.get_model("contenttypes", "ContentType").objects.get_or_create(app_label="routing", model="decision")
    permission, _ = apps.get_model("auth", "Permission").objects.get_or_create(
        content_type=kind, codename="read_text", defaults={"name": "Can read the text of messages and replies"}
    )
    permission.user_set.add(*staff)


def note_whose_messages_were_labelled(apps, schema_editor):
    decisions = apps.get_model("routing", "Decision").objects
    owner = decisions.filter(pk=OuterRef("decision")).values("owner")
    apps.get_model("routing", "Label").objects.filter(decision__in=decisions.values("pk")).update(owner=Subquery(owner))


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("contenttypes", "0002_remove_content_type_name"),
        ("routing", "0002_keeping_data"),
    ]

    operations = [
        migrations.RunPython(let_staff_read_text, migrations.RunPython.noop),
        migrations.RunPython(note_whose_messages_were_labelled, migrations.RunPython.noop),
    ]
