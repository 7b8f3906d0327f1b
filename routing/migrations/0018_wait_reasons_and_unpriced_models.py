from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("routing", "0017_count_removed_words"),
    ]

    operations = [
        migrations.CreateModel(
            name="UnpricedModel",
            fields=[
                ("agent", models.CharField(max_length=200, primary_key=True, serialize=False)),
                ("model", models.CharField(max_length=64)),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="approval",
            name="because",
            field=models.JSONField(db_default=["policy"], default=list),
        ),
        migrations.AlterField(
            model_name="policy",
            name="approvers",
            field=models.JSONField(
                blank=True,
                db_default=[],
                default=list,
                help_text="For a call that waits for approval: a member of one of these groups decides, and never whoever asked. With none, staff or an admin key decides, and on a call of their own only a superuser or the key.",
            ),
        ),
        migrations.AlterField(
            model_name="policy",
            name="effect",
            field=models.CharField(
                choices=[
                    ("approve", "wait for approval"),
                    ("confirm", "ask the user to confirm"),
                    ("deny", "deny"),
                    ("allow", "run without a yes, even if the request was inferred"),
                ],
                max_length=16,
            ),
        ),
    ]
