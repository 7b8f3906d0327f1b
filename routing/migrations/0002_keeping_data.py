from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('routing', '0001_initial'),
    ]

    operations = [
        migrations.AlterModelOptions(
            name='decision',
            options={'ordering': ['-created'], 'permissions': [('read_text', 'Can read the text of messages and replies')]},
        ),
        migrations.AddField(
            model_name='key',
            name='read_text',
            field=models.BooleanField(db_default=True, default=True, help_text='Off: an admin key reads the log without its messages and replies.'),
        ),
        migrations.AddField(
            model_name='label',
            name='owner',
            field=models.CharField(blank=True, db_default='', help_text='Whose message it was.', max_length=250),
        ),
        migrations.AlterField(
            model_name='exchange',
            name='created',
            field=models.DateTimeField(db_index=True),
        ),
    ]
