import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('agents', '0012_colleagues'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='mcpserver',
            name='auth',
            field=models.CharField(blank=True, db_default='', default='', max_length=16),
        ),
        migrations.AddField(
            model_name='mcpserver',
            name='client_id',
            field=models.CharField(blank=True, db_default='', default='', max_length=500, verbose_name='client ID'),
        ),
        migrations.AddField(
            model_name='mcpserver',
            name='client_secret',
            field=models.CharField(blank=True, db_default='', default='', max_length=200),
        ),
        migrations.AddField(
            model_name='mcpserver',
            name='issuer',
            field=models.TextField(blank=True, db_default='', default='', help_text='The authorization server that its client ID was first used at.'),
        ),
        migrations.AddField(
            model_name='mcpserver',
            name='scopes',
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.CreateModel(
            name='AccountRecord',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('key', models.CharField(max_length=128)),
                ('sealed', models.TextField()),
                ('created', models.DateTimeField(default=django.utils.timezone.now)),
                ('expires', models.DateTimeField(null=True)),
                ('server', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='account_records', to='agents.mcpserver')),
                ('user', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='+', to=settings.AUTH_USER_MODEL)),
            ],
            options={
                'default_permissions': (),
                'constraints': [models.UniqueConstraint(fields=('server', 'user', 'key'), name='one_account_record_per_key')],
            },
        ),
    ]
