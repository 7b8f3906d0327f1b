import django.core.validators
import django.db.models.deletion
import django.utils.timezone
import routing.models.access
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('auth', '0012_alter_user_first_name_max_length'),
    ]

    operations = [
        migrations.CreateModel(
            name='Tool',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
            ],
            options={
                'managed': False,
                'default_permissions': ['view'],
            },
        ),
        migrations.CreateModel(
            name='ToolCall',
            fields=[
                ('id', models.UUIDField(primary_key=True, serialize=False)),
                ('created', models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ('decision', models.UUIDField(db_index=True, null=True)),
                ('conversation', models.CharField(blank=True, max_length=200)),
                ('agent', models.CharField(blank=True, help_text='Empty: called directly, with a key.', max_length=200)),
                ('agent_id', models.CharField(blank=True, max_length=200)),
                ('caller', models.CharField(max_length=200)),
                ('user', models.CharField(blank=True, max_length=200)),
                ('owner', models.CharField(max_length=250)),
                ('tool', models.CharField(max_length=200)),
                ('args', models.JSONField(null=True)),
                ('verdict', models.CharField(choices=[('allowed', 'allowed'), ('unknown_tool', 'unknown tool'), ('not_granted', 'not granted'), ('invalid', 'invalid'), ('denied', 'denied'), ('needs_approval', 'needs approval')], max_length=16)),
                ('policy', models.CharField(blank=True, max_length=64)),
                ('status', models.CharField(choices=[('refused', 'refused'), ('waiting', 'waiting'), ('rejected', 'rejected'), ('expired', 'expired'), ('running', 'running'), ('succeeded', 'succeeded'), ('declined', 'declined'), ('failed', 'failed'), ('unknown', 'unknown')], max_length=16)),
                ('result', models.JSONField(null=True)),
                ('error', models.TextField(blank=True)),
                ('detail', models.TextField(blank=True, help_text='For staff only.')),
                ('ms', models.FloatField(default=0)),
                ('trace_id', models.CharField(blank=True, max_length=32)),
                ('lease', models.DateTimeField(null=True)),
            ],
            options={
                'ordering': ['-created'],
            },
        ),
        migrations.CreateModel(
            name='Breaker',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('agent', models.CharField(max_length=200, unique=True)),
                ('status', models.CharField(choices=[('closed', 'closed'), ('open', 'open'), ('half_open', 'half open'), ('forced_open', 'forced open')], default='closed', max_length=16)),
                ('generation', models.PositiveBigIntegerField(default=0)),
                ('trips', models.PositiveIntegerField(default=0)),
                ('until', models.FloatField(default=0)),
                ('reason', models.TextField(blank=True)),
            ],
            options={
                'ordering': ['agent'],
            },
        ),
        migrations.CreateModel(
            name='BreakerChange',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('agent', models.CharField(db_index=True, max_length=200)),
                ('status', models.CharField(choices=[('closed', 'closed'), ('open', 'open'), ('half_open', 'half open'), ('forced_open', 'forced open')], max_length=16)),
                ('reason', models.TextField()),
            ],
            options={
                'ordering': ['-pk'],
            },
        ),
        migrations.CreateModel(
            name='Conversation',
            fields=[
                ('id', models.UUIDField(primary_key=True, serialize=False)),
                ('owner', models.CharField(max_length=250)),
                ('name', models.CharField(max_length=200)),
                ('title', models.CharField(max_length=200)),
                ('updated', models.DateTimeField()),
            ],
            options={
                'ordering': ['-updated'],
            },
        ),
        migrations.CreateModel(
            name='Decision',
            fields=[
                ('id', models.UUIDField(primary_key=True, serialize=False)),
                ('created', models.DateTimeField(db_index=True, help_text='When the request ended.')),
                ('door', models.CharField(max_length=16)),
                ('caller', models.CharField(max_length=200)),
                ('user', models.CharField(blank=True, max_length=200)),
                ('owner', models.CharField(help_text="The caller's id, which outlasts a change of name.", max_length=250)),
                ('conversation', models.CharField(blank=True, max_length=200)),
                ('message', models.TextField(blank=True)),
                ('response', models.TextField(blank=True)),
                ('intent', models.CharField(blank=True, help_text='Whom the router chose.', max_length=200)),
                ('agent', models.CharField(blank=True, help_text='Who answered.', max_length=200)),
                ('confidence', models.FloatField(default=0)),
                ('stage', models.CharField(blank=True, max_length=16)),
                ('reason', models.TextField(blank=True)),
                ('outcome', models.CharField(max_length=20)),
                ('parts', models.JSONField(default=list)),
                ('previous', models.CharField(blank=True, help_text='Whom the conversation was with.', max_length=200)),
                ('follows', models.UUIDField(help_text='The approval whose result this passed to the agent.', null=True)),
                ('good', models.BooleanField(help_text="The caller's verdict on the reply.", null=True, verbose_name='thumb')),
                ('route_ms', models.FloatField(default=0, verbose_name='routing (ms)')),
                ('first_text_ms', models.FloatField(null=True, verbose_name='first text (ms)')),
                ('total_ms', models.FloatField(default=0, verbose_name='total (ms)')),
                ('steps', models.JSONField(default=list)),
                ('input_tokens', models.PositiveBigIntegerField(default=0)),
                ('output_tokens', models.PositiveBigIntegerField(default=0)),
                ('cost', models.FloatField(default=0, verbose_name='cost (USD)')),
                ('trace_id', models.CharField(blank=True, max_length=32)),
                ('counted', models.BooleanField(default=False, editable=False, help_text='Whether it is in the rollups yet.')),
            ],
            options={
                'ordering': ['-created'],
            },
        ),
        migrations.CreateModel(
            name='Embedding',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('encoder', models.CharField(max_length=64)),
                ('text_hash', models.CharField(max_length=64)),
                ('vector', models.BinaryField()),
            ],
        ),
        migrations.CreateModel(
            name='ExampleEdit',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('agent', models.CharField(max_length=200)),
                ('added', models.JSONField()),
                ('removed', models.JSONField()),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.CreateModel(
            name='Exchange',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('decision', models.UUIDField(unique=True)),
                ('created', models.DateTimeField()),
                ('message', models.TextField()),
                ('typed', models.BooleanField(default=True, help_text='Off when the hub wrote it, to report on an approval.')),
                ('fingerprint', models.CharField(blank=True, max_length=32)),
                ('thread', models.CharField(blank=True, max_length=32)),
                ('parts', models.JSONField()),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.CreateModel(
            name='Key',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('agents', models.JSONField(blank=True, default=list, help_text='None ticked: all. `task` is the bare default model.')),
                ('rate', models.CharField(blank=True, help_text='For each person, such as 60/minute. Empty: the default.', max_length=32)),
                ('concurrency', models.PositiveIntegerField(blank=True, help_text='Requests at once. Empty: no limit.', null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('daily_cost', models.FloatField(blank=True, help_text='Starts again at midnight UTC. Empty: no limit.', null=True, verbose_name='daily budget (USD)')),
                ('name', models.CharField(max_length=64, unique=True, validators=[routing.models.access._validate_name])),
                ('digest', models.CharField(editable=False, max_length=64, unique=True)),
                ('hint', models.CharField(editable=False, max_length=12, verbose_name='begins with')),
                ('tools', models.JSONField(blank=True, default=list, help_text='To call directly. Agents have their own.')),
                ('admin', models.BooleanField(default=False, help_text='May manage the hub, read the log and decide approvals.')),
                ('delegate', models.BooleanField(default=False, help_text='May speak for end users, as a chat bot does.')),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('expires', models.DateTimeField(blank=True, null=True)),
                ('revoked', models.DateTimeField(blank=True, editable=False, null=True)),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Label',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('decision', models.UUIDField(db_index=True)),
                ('part', models.PositiveSmallIntegerField(default=0)),
                ('text', models.TextField()),
                ('agent', models.CharField(blank=True, help_text='Empty: skipped.', max_length=200)),
                ('trains', models.BooleanField(default=True, help_text='Off for a follow-up, which means nothing by itself.')),
                ('author', models.CharField(max_length=200)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('intent', models.CharField(max_length=200)),
                ('confidence', models.FloatField()),
                ('stage', models.CharField(max_length=16)),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.CreateModel(
            name='Lesson',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('author', models.CharField(max_length=200)),
            ],
            options={
                'ordering': ['-pk'],
            },
        ),
        migrations.CreateModel(
            name='Policy',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=64, unique=True)),
                ('tool', models.CharField(max_length=200)),
                ('when', models.TextField(blank=True, help_text='A CEL condition over args, agent and caller: args.amount > 100 && caller.name != "back-office". Empty: always.')),
                ('effect', models.CharField(choices=[('approve', 'wait for approval'), ('deny', 'deny')], max_length=16)),
            ],
            options={
                'verbose_name_plural': 'policies',
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Rollup',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('seconds', models.PositiveIntegerField()),
                ('start', models.BigIntegerField(help_text='Seconds since 1970.')),
                ('counts', models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name='Spend',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('account', models.CharField(max_length=32)),
                ('day', models.DateField()),
                ('cost', models.FloatField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name='Allowance',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('agents', models.JSONField(blank=True, default=list, help_text='None ticked: all. `task` is the bare default model.')),
                ('rate', models.CharField(blank=True, help_text='For each person, such as 60/minute. Empty: the default.', max_length=32)),
                ('concurrency', models.PositiveIntegerField(blank=True, help_text='Requests at once. Empty: no limit.', null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('daily_cost', models.FloatField(blank=True, help_text='Starts again at midnight UTC. Empty: no limit.', null=True, verbose_name='daily budget (USD)')),
                ('group', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, related_name='+', to='auth.group')),
            ],
            options={
                'abstract': False,
            },
        ),
        migrations.CreateModel(
            name='Approval',
            fields=[
                ('call', models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, primary_key=True, serialize=False, to='routing.toolcall')),
                ('status', models.CharField(choices=[('pending', 'pending'), ('approved', 'approved'), ('rejected', 'rejected'), ('expired', 'expired')], default='pending', max_length=16)),
                ('expires', models.DateTimeField()),
                ('decided_by', models.CharField(blank=True, max_length=200)),
                ('decided', models.DateTimeField(null=True)),
                ('reported', models.BooleanField(default=False)),
                ('follow_on', models.UUIDField(help_text='The decision in which the agent carried on.', null=True)),
                ('reply', models.TextField(blank=True)),
            ],
            options={
                'ordering': ['-call__created'],
            },
        ),
        migrations.AddIndex(
            model_name='toolcall',
            index=models.Index(condition=models.Q(('status', 'running')), fields=['lease'], name='running_calls'),
        ),
        migrations.AddIndex(
            model_name='conversation',
            index=models.Index(fields=['owner', '-updated'], name='routing_con_owner_e5a20b_idx'),
        ),
        migrations.AddIndex(
            model_name='decision',
            index=models.Index(condition=models.Q(('good', False)), fields=['created'], name='thumbs_down'),
        ),
        migrations.AddIndex(
            model_name='decision',
            index=models.Index(condition=models.Q(('counted', False)), fields=['created'], name='uncounted'),
        ),
        migrations.AddIndex(
            model_name='decision',
            index=models.Index(fields=['outcome', 'created'], name='by_outcome'),
        ),
        migrations.AddConstraint(
            model_name='embedding',
            constraint=models.UniqueConstraint(fields=('encoder', 'text_hash'), name='one_embedding_per_text'),
        ),
        migrations.AddField(
            model_name='exchange',
            name='conversation',
            field=models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='exchanges', to='routing.conversation'),
        ),
        migrations.AddField(
            model_name='label',
            name='lesson',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='routing.lesson'),
        ),
        migrations.AddField(
            model_name='exampleedit',
            name='lesson',
            field=models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='routing.lesson'),
        ),
        migrations.AddConstraint(
            model_name='rollup',
            constraint=models.UniqueConstraint(fields=('seconds', 'start'), name='one_rollup_per_bucket'),
        ),
        migrations.AddConstraint(
            model_name='spend',
            constraint=models.UniqueConstraint(fields=('day', 'account'), name='one_spend_per_day'),
        ),
        migrations.AddIndex(
            model_name='approval',
            index=models.Index(condition=models.Q(('reported', False)), fields=['expires'], name='open_approvals'),
        ),
        migrations.AddIndex(
            model_name='exchange',
            index=models.Index(fields=['fingerprint'], name='exchange_fingerprint'),
        ),
    ]
