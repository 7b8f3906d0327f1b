from django.db import migrations, models


def forget_the_default(apps, schema_editor):
    """False was what an agent had if nobody had said, so it does not show that the agent is safe to repeat."""
    apps.get_model("agents", "AgentConfig").objects.filter(side_effects=False).update(side_effects=None)


class Migration(migrations.Migration):
    dependencies = [("agents", "0006_accepts")]

    operations = [
        migrations.AlterField(
            model_name="agentconfig",
            name="side_effects",
            field=models.BooleanField(
                blank=True,
                help_text="Yes: it changes things by itself, so quoted text never picks it and no stand-in repeats its "
                "work. No: it is safe to repeat. Unknown: a remote agent is not repeated after a timeout or a lost "
                "connection.",
                null=True,
            ),
        ),
        migrations.RunPython(forget_the_default),
    ]
