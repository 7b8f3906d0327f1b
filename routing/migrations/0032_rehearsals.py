
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('routing', '0031_gone_webhooks'),
    ]

    operations = [
        migrations.CreateModel(
            name='Rehearsal',
            fields=[
                ('id', models.UUIDField(primary_key=True, serialize=False)),
                ('created', models.DateTimeField(default=django.utils.timezone.now)),
                ('agent', models.CharField(db_index=True, max_length=200)),
                ('version', models.CharField(blank=True, help_text="That of the agent's candidate at the time.", max_length=16)),
                ('is_baseline', models.BooleanField(default=False, help_text='Whether it was the current version that answered.')),
                ('started_by', models.CharField(max_length=200)),
                ('provider', models.TextField()),
                ('model', models.CharField(max_length=200)),
                ('max_cost', models.FloatField()),
                ('cost', models.FloatField(default=0)),
                ('unpriced', models.BooleanField(default=False, help_text='Whether something was used that no cost is known for.')),
                ('total', models.PositiveIntegerField(help_text='How many cases it began with.')),
                ('status', models.CharField(choices=[('running', 'running'), ('finished', 'finished'), ('stopped', 'stopped'), ('capped', 'capped'), ('over_budget', 'over budget'), ('unpriced', 'unpriced'), ('interrupted', 'interrupted')], default='running', max_length=16)),
                ('should_stop', models.BooleanField(default=False)),
                ('lease', models.DateTimeField()),
                ('baseline_of', models.ForeignKey(null=True, on_delete=django.db.models.deletion.CASCADE, related_name='baselines', to='routing.rehearsal')),
            ],
            options={
                'ordering': ['-created'],
                'default_permissions': (),
            },
        ),
        migrations.CreateModel(
            name='RehearsalCase',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('part', models.PositiveSmallIntegerField()),
                ('obstacle', models.CharField(blank=True, choices=[('unlogged', 'unlogged'), ('no_transcript', 'no transcript'), ('not_asked', 'not asked'), ('incomplete', 'incomplete'), ('private', 'private')], max_length=16)),
                ('result', models.JSONField(null=True)),
                ('decision', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='routing.decision')),
                ('rehearsal', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='cases', to='routing.rehearsal')),
            ],
            options={
                'ordering': ['pk'],
                'default_permissions': (),
            },
        ),
    ]
