from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('routing', '0020_complete_old_rows'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='approval',
            name='found_in',
            field=models.JSONField(db_default={}, default=dict),
        ),
        migrations.AddField(
            model_name='approval',
            name='sealed',
            field=models.TextField(blank=True, db_default=''),
        ),
        migrations.AlterField(
            model_name='policy',
            name='effect',
            field=models.CharField(choices=[('approve', 'wait for approval'), ('confirm', 'ask the user to confirm'), ('deny', 'deny'), ('allow', "run without the gate's own question")], max_length=16),
        ),
        migrations.AlterField(
            model_name='policy',
            name='when',
            field=models.TextField(blank=True, help_text='A CEL condition over args, agent, caller, route and context, such as args.amount > 100 && caller.name != "back-office". Empty: always.'),
        ),
        migrations.AddIndex(
            model_name='approval',
            index=models.Index(condition=models.Q(('sealed', ''), _negated=True), fields=['status'], name='sealed_approvals'),
        ),
    ]
