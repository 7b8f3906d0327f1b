"""Nothing says what was outside content in an old conversation, so all that may have been counts as such."""

from itertools import groupby

from django.db import migrations

BATCH = 200
PASTE_CHARS = 1000


def mark_conversations(apps, schema_editor):
    exchanges = apps.get_model("routing", "Exchange").objects
    calls = apps.get_model("routing", "ToolCall").objects
    local = apps.get_model("agents", "AgentConfig").objects.filter(kind__in=["llm", "python"])
    local_agents = {"", "fallback", "task", *local.values_list("name", flat=True)}
    conversations = list(exchanges.order_by().values_list("conversation", flat=True).distinct())
    for start in range(0, len(conversations), BATCH):
        rows = exchanges.filter(conversation__in=conversations[start : start + BATCH]).order_by("conversation_id", "pk")
        changed = {}
        for _, conversation in groupby(rows, lambda exchange: exchange.conversation_id):
            sources = set()
            for exchange in conversation:
                sources |= sources_of(exchange, local_agents)
                if sources and exchange.parts:
                    for part in exchange.parts:
                        part["marks"] = with_sources(part.get("marks", {}), sources)
                    changed[exchange.decision] = exchange
        exchanges.bulk_update(changed.values(), ["parts"], batch_size=BATCH)
        open_calls = calls.filter(approval__conversation__in=conversations[start : start + BATCH])
        for call in open_calls.filter(status__in=["waiting", "running"]):
            if call.decision in changed:
                sources = changed[call.decision].parts[0]["marks"]["sources"]
                calls.filter(pk=call.pk).update(marks=with_sources(call.marks, sources))


def sources_of(exchange, local_agents):
    sources = set()
    if exchange.files:
        sources.add("file")
    if exchange.typed and not 0 < len(exchange.message) <= PASTE_CHARS and not exchange.files:  # long, or unlogged
        sources.add("paste")
    if exchange.fingerprint:  # its client brought a history of its own
        sources.add("client")
    for part in exchange.parts:
        if part.get("agent", "") not in local_agents:
            sources.add(part["agent"])
        for call in part.get("calls", ()):
            if call.get("status") != "refused" and call.get("tool"):
                sources.add(call["tool"])
    return sources


def with_sources(marks, sources):
    return {"audience": marks.get("audience"), "logged": marks.get("logged", True), "sources": sorted(sources)}


class Migration(migrations.Migration):
    dependencies = [("routing", "0021_outside_content")]

    operations = [migrations.RunPython(mark_conversations, migrations.RunPython.noop)]
