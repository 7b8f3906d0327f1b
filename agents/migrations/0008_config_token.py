from django.db import migrations


def rename_permissions(apps, schema_editor):
    """Django renames a model's content type, but would leave its permissions under the old name."""
    permissions = apps.get_model("auth", "Permission").objects.filter(content_type__app_label="agents")
    for action in ("add", "change", "delete", "view"):
        old = permissions.filter(codename=f"{action}_revision")
        old.update(codename=f"{action}_configtoken", name=f"Can {action} config token")


class Migration(migrations.Migration):
    dependencies = [("agents", "0007_undeclared_side_effects"), ("auth", "0012_alter_user_first_name_max_length")]

    operations = [
        migrations.RenameModel("Revision", "ConfigToken"),
        migrations.RunPython(rename_permissions, migrations.RunPython.noop),
    ]
