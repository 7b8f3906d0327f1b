import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
        migrations.CreateModel(
            name='Health',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('agent', models.CharField(max_length=200, unique=True)),
                ('status', models.CharField(max_length=16)),
                ('trouble', models.TextField(blank=True)),
                ('since', models.DateTimeField(auto_now=True)),
            ],
            options={
                'verbose_name_plural': 'health',
            },
        ),
        migrations.CreateModel(
            name='McpServer',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=32, unique=True)),
                ('command', models.JSONField(default=list)),
                ('env', models.JSONField(default=dict)),
                ('url', models.CharField(blank=True, max_length=500, verbose_name='URL')),
                ('headers', models.JSONField(default=dict)),
                ('timeout', models.FloatField(default=30)),
                ('listing', models.JSONField(default=list, help_text='Its tools, as it last listed them.')),
                ('trouble', models.TextField(blank=True, help_text='Why it could not be reached last time.')),
            ],
            options={
                'verbose_name': 'MCP server',
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Provider',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=64, unique=True)),
                ('base_url', models.CharField(help_text='Any OpenAI-compatible server, without /chat/completions: http://127.0.0.1:11434/v1', max_length=500, verbose_name='base URL')),
                ('api_key', models.CharField(blank=True, help_text='Not the key itself, but the environment variable that holds it: ${HUB_SECRET_NAME}', max_length=200, verbose_name='API key')),
                ('headers', models.JSONField(blank=True, default=dict, help_text='Sent with every call: {"X-Team": "support"}')),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Revision',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('token', models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name='AgentConfig',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(help_text='How programs and the log refer to it.', max_length=64, unique=True)),
                ('kind', models.CharField(max_length=16)),
                ('description', models.TextField(blank=True, help_text='What it is for. Users read this, and so does the router.')),
                ('enabled', models.BooleanField(default=True, help_text='Off: its messages go to the fallback agent.')),
                ('position', models.PositiveIntegerField(default=0, help_text="When two agents' keywords or patterns match, the lower position wins.")),
                ('pattern', models.CharField(blank=True, help_text='A regular expression for other ids that it answers to, such as worker-[0-9]+.', max_length=200)),
                ('routed', models.BooleanField(default=True, help_text='Off: reached only by name or as a stand-in.')),
                ('examples', models.JSONField(blank=True, default=list, help_text='Messages that it should get, one a line. Aim for 30 varied ones.')),
                ('keywords', models.JSONField(blank=True, default=list, help_text='Whole words or phrases, one a line. A match overrules the examples, so use few.')),
                ('target', models.CharField(blank=True, help_text='Code that a plug-in has registered.', max_length=200)),
                ('model', models.CharField(blank=True, help_text='Empty: the HUB_AGENT_MODEL setting.', max_length=200)),
                ('prompt', models.TextField(blank=True, help_text='What the model is told before every conversation.', verbose_name='system prompt')),
                ('url', models.CharField(blank=True, help_text='Such as http://127.0.0.1:9000/agent', max_length=500, verbose_name='URL')),
                ('remote_id', models.CharField(default='{id}-{conversation}', help_text="Added to the URL. It may use {id}, {conversation} and {user}. Without {conversation}, a server that keeps history by id would mix people's.", max_length=200)),
                ('headers', models.JSONField(blank=True, default=dict, help_text='{"Authorization": "Bearer ${HUB_SECRET_NAME}", "X-User": "{user}"}')),
                ('advert', models.JSONField(default=dict, editable=False)),
                ('tools', models.JSONField(blank=True, default=list, help_text='It can call no others.')),
                ('side_effects', models.BooleanField(default=False, help_text='It changes things by itself. Quoted text then never picks it, and no stand-in repeats its work.')),
                ('timeout', models.FloatField(default=60, help_text='Seconds of silence before an attempt fails.')),
                ('breaker_failures', models.PositiveIntegerField(default=5, help_text='Failures in a row that open the breaker.')),
                ('breaker_open_seconds', models.FloatField(default=30, help_text='How long it first stays open. Each failed probe doubles that.')),
                ('stand_in', models.ForeignKey(blank=True, help_text='Who answers when this agent cannot.', null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='agents.agentconfig', verbose_name='stand-in')),
                ('provider', models.ForeignKey(blank=True, help_text='Where its model runs.', null=True, on_delete=django.db.models.deletion.PROTECT, related_name='+', to='agents.provider')),
            ],
            options={
                'verbose_name': 'agent',
                'ordering': ['position', 'pk'],
            },
        ),
    ]
