from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('agents', '0001_initial'),
    ]

    operations = [
        migrations.AddField(
            model_name='agentconfig',
            name='log_text',
            field=models.BooleanField(db_default=True, default=True, help_text='Off: its messages and replies are never stored.'),
        ),
    ]
