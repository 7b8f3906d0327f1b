from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("agents", "0007_undeclared_side_effects")]

    operations = [migrations.RenameModel("Revision", "ConfigToken")]
