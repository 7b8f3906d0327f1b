import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
    ]

    operations = [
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
            name='Key',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=64, unique=True)),
                ('digest', models.CharField(editable=False, max_length=64, unique=True)),
                ('hint', models.CharField(editable=False, max_length=12, verbose_name='begins with')),
                ('rate', models.CharField(blank=True, help_text='Such as 60/minute. Empty: HUB_RATE_LIMIT.', max_length=32)),
                ('created', models.DateTimeField(auto_now_add=True)),
                ('revoked', models.DateTimeField(blank=True, editable=False, null=True)),
            ],
            options={
                'ordering': ['name'],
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
                'indexes': [models.Index(fields=['owner', '-updated'], name='routing_con_owner_e5a20b_idx')],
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
                ('good', models.BooleanField(help_text="The caller's verdict on the reply.", null=True, verbose_name='thumb')),
                ('route_ms', models.FloatField(default=0, verbose_name='routing (ms)')),
                ('first_text_ms', models.FloatField(null=True, verbose_name='first text (ms)')),
                ('total_ms', models.FloatField(default=0, verbose_name='total (ms)')),
                ('steps', models.JSONField(default=list)),
                ('input_tokens', models.PositiveBigIntegerField(default=0)),
                ('output_tokens', models.PositiveBigIntegerField(default=0)),
                ('cost', models.FloatField(default=0, verbose_name='cost (USD)')),
                ('trace_id', models.CharField(blank=True, max_length=32)),
            ],
            options={
                'ordering': ['-created'],
                'indexes': [models.Index(condition=models.Q(('good', False)), fields=['created'], name='thumbs_down')],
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
            options={
                'constraints': [models.UniqueConstraint(fields=('encoder', 'text_hash'), name='one_embedding_per_text')],
            },
        ),
        migrations.CreateModel(
            name='Exchange',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('decision', models.UUIDField(unique=True)),
                ('created', models.DateTimeField()),
                ('message', models.TextField()),
                ('parts', models.JSONField()),
                ('conversation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='exchanges', to='routing.conversation')),
            ],
            options={
                'ordering': ['pk'],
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
                ('lesson', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='routing.lesson')),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
        migrations.CreateModel(
            name='ExampleEdit',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('agent', models.CharField(max_length=200)),
                ('added', models.JSONField()),
                ('removed', models.JSONField()),
                ('lesson', models.ForeignKey(blank=True, null=True, on_delete=django.db.models.deletion.SET_NULL, related_name='+', to='routing.lesson')),
            ],
            options={
                'ordering': ['pk'],
            },
        ),
    ]
