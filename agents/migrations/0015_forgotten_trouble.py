"""Keeps an agent that was reset from counting as healthy."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0014_transcripts_and_candidates"),
    ]

    operations = [
        migrations.AddField(
            model_name="calltrouble",
            name="forgotten",
            field=models.BooleanField(
                db_default=False, default=False, help_text="Whether it has been reset, and not called since."
            ),
        ),
    ]
