"""Stored text gets its marks. Where a row does not tell them, it gets the tighter ones."""

from django.db import migrations, models
from django.db.models import Q

BATCH = 500


def mark_exchanges(apps, schema_editor):
    for exchange in rewritten(apps.get_model("routing", "Exchange"), "parts", Q(parts__icontains='"private_to"')):
        for part in exchange.parts:
            for text in (part, *part.get("asides", ())):
                audience = text.pop("private_to", None)
                if audience:
                    text["marks"] = {"audience": audience, "logged": True, "sources": []}


def mark_decisions(apps, schema_editor):
    """A decision said only that a part was private, and not to whom."""
    for decision in rewritten(apps.get_model("routing", "Decision"), "parts", Q(parts__icontains='"private"')):
        for part in decision.parts:
            if part.pop("private", False):
                part["marks"] = {"audience": [], "logged": True, "sources": []}


def mark_calls(apps, schema_editor):
    """A call that waited was stored with its text, logged or not. It counts as logged only if its decision was."""
    calls = apps.get_model("routing", "ToolCall")
    logged = apps.get_model("routing", "Decision").objects.exclude(message="").values("pk")
    waited = calls.objects.filter(approval__isnull=False, decision__isnull=False)
    waited.exclude(decision__in=logged).update(marks={"audience": None, "logged": False, "sources": []})
    for call in rewritten(calls, "route marks", Q(route__icontains='"private_to"')):
        call.marks["audience"] = call.route.pop("private_to", None) or None


def rewritten(model, fields, which):
    """Yield each such row, and then save those fields of it."""
    found = list(model.objects.filter(which).order_by().values_list("pk", flat=True))
    for start in range(0, len(found), BATCH):
        rows = list(model.objects.filter(pk__in=found[start : start + BATCH]).only(*fields.split()))
        yield from rows
        model.objects.bulk_update(rows, fields.split())


class Migration(migrations.Migration):
    dependencies = [("routing", "0018_wait_reasons_and_unpriced_models")]

    operations = [
        migrations.AddField(model_name="toolcall", name="marks", field=models.JSONField(db_default={"audience": None, "logged": True, "sources": []})),
        migrations.RunPython(mark_exchanges),
        migrations.RunPython(mark_decisions),
        migrations.RunPython(mark_calls),
    ]
