"""Remembers that a webhook answered 410."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("routing", "0030_transcripts_and_candidates"),
    ]

    operations = [
        migrations.AddField(
            model_name="webhook",
            name="gone_url",
            field=models.CharField(blank=True, db_default="", default="", editable=False, max_length=500),
        ),
    ]
