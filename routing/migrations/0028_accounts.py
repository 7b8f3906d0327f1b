from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('routing', '0027_colleagues'),
    ]

    operations = [
        migrations.AlterField(
            model_name='toolcall',
            name='verdict',
            field=models.CharField(choices=[('allowed', 'allowed'), ('unknown_tool', 'unknown tool'), ('not_granted', 'not granted'), ('invalid', 'invalid'), ('denied', 'denied'), ('needs_approval', 'needs approval'), ('unconfirmed', 'unconfirmed'), ('not_connected', 'not connected'), ('no_person', 'no person')], max_length=16),
        ),
    ]
