"""Rewrites each reply's stored reasoning as the parts of a transcript. All of it came from chat completions."""

from django.db import migrations
from django.db.models import TextField
from django.db.models.functions import Cast

BATCH = 500


def step_as_parts(step):
    reasoning, content = dict(step.get("reasoning") or {}), step.get("content") or ""
    if isinstance(content, list):
        said = [part for part in content if part.get("type") == "text" and not part.get("thought")]
        reasoning["content"] = [part for part in content if part not in said]
        content = "".join(part.get("text", "") for part in said)
    parts = [{"type": "reasoning", "data": reasoning}] if reasoning else []
    if content.strip():
        parts.append({"type": "text", "text": content})
    calls = [{"type": "call", "id": call["id"], "signature": call.get("fields", {})} for call in step["calls"]]
    return parts + calls


def as_parts(stored):
    steps = [step_as_parts(step) for step in stored.get("steps", []) if step.get("calls")]
    if stored.get("final"):
        reasoning = {"type": "reasoning", "data": {"reasoning_content": stored["final"]}}
        steps.append([reasoning, {"type": "text", "text": ""}])
    return {"model": stored["model"], "api": "chat", "steps": steps}


def rewrite(apps, schema_editor):
    exchanges = apps.get_model("routing", "Exchange").objects
    with_reasoning = exchanges.annotate(text=Cast("parts", TextField())).filter(text__contains='"reasoning"')
    ids = list(with_reasoning.values_list("pk", flat=True))
    for start in range(0, len(ids), BATCH):
        for pk, parts in list(exchanges.filter(pk__in=ids[start : start + BATCH]).values_list("pk", "parts")):
            for part in parts:
                if part.get("reasoning") and "api" not in part["reasoning"]:
                    part["reasoning"] = as_parts(part["reasoning"])
            exchanges.filter(pk=pk).update(parts=parts)


class Migration(migrations.Migration):
    dependencies = [("routing", "0025_responses")]

    operations = [migrations.RunPython(rewrite, migrations.RunPython.noop)]
