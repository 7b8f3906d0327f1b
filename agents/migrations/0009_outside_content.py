from django.db import migrations, models


def assume_open_world(apps, schema_editor):
    """Until a server has listed its tools again, each of them may reach outside."""
    servers = apps.get_model("agents", "McpServer").objects
    for pk, listing in list(servers.values_list("pk", "listing")):
        servers.filter(pk=pk).update(listing=[tool | {"open_world": True} for tool in listing])


class Migration(migrations.Migration):

    dependencies = [
        ('agents', '0008_config_token'),
    ]

    operations = [
        migrations.AddField(
            model_name='agentconfig',
            name='max_steps',
            field=models.PositiveSmallIntegerField(blank=True, db_default=20, default=20, help_text='How often its model may be asked in one turn.'),
        ),
        migrations.AddField(
            model_name='agentconfig',
            name='trusted',
            field=models.BooleanField(db_default=False, default=False, help_text='Its replies hold nothing that an outsider wrote, so a model may act on them without asking.'),
        ),
        migrations.AddField(
            model_name='agentconfig',
            name='unmasked',
            field=models.JSONField(blank=True, db_default=[], default=list, help_text='The kinds of secret that its model is sent as they are, one a line, such as cards.'),
        ),
        migrations.AddField(
            model_name='mcpserver',
            name='trusted',
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.RunPython(assume_open_world, migrations.RunPython.noop),
    ]
