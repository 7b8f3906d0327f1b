from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):

    dependencies = [
        ('routing', '0014_unset_everyone'),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name='person',
            name='is_identified',
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name='person',
            name='is_twin',
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name='person',
            name='provider_id',
            field=models.CharField(blank=True, db_default='', db_index=True, default='', max_length=520),
        ),
        migrations.AddField(
            model_name='person',
            name='session_generation',
            field=models.PositiveIntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.AddConstraint(
            model_name='person',
            constraint=models.UniqueConstraint(condition=models.Q(models.Q(('provider_id', ''), _negated=True), ('is_twin', False)), fields=('issuer', 'provider_id'), name='one_person_per_provider_id'),
        ),
    ]
