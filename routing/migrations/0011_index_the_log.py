"""Makes the index of words, and enters the decisions that are already there in it and in the ledger."""

from collections import Counter, defaultdict

from django.db import migrations

from routing.support.terms import index_terms

BATCH = 2000

# SQLite drops a table's triggers when a migration rebuilds it. One that alters DecisionWords must make them again.
INDEX = {
    "sqlite": [
        """create virtual table routing_wordindex using fts5(
            text, content=routing_decisionwords, content_rowid=id, tokenize=ascii, detail=none, columnsize=0)""",
        "insert into routing_wordindex (routing_wordindex) values ('rebuild')",
        """create trigger routing_words_added after insert on routing_decisionwords begin
            insert into routing_wordindex (rowid, text) values (new.id, new.text); end""",
        """create trigger routing_words_removed after delete on routing_decisionwords begin
            insert into routing_wordindex (routing_wordindex, rowid, text) values ('delete', old.id, old.text); end""",
    ],
    "postgresql": [
        "set constraints all immediate",
        """create index routing_wordindex on routing_decisionwords
            using gin (array_to_tsvector(string_to_array(text, ' ')))""",
    ],
}
NO_INDEX = {
    "sqlite": ["drop trigger routing_words_added", "drop trigger routing_words_removed", "drop table routing_wordindex"],
    "postgresql": ["drop index routing_wordindex"],
}


def make_index(apps, schema_editor):
    for statement in INDEX[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


def drop_index(apps, schema_editor):
    for statement in NO_INDEX[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


def enter_decisions(apps, schema_editor):
    Words, LaterPart, Charge = (apps.get_model("routing", name) for name in ("DecisionWords", "LaterPart", "Charge"))
    decisions = apps.get_model("routing", "Decision").objects.order_by("created").defer("steps", "reason")
    words, later_parts, ledger = [], [], defaultdict(Counter)
    for decision in decisions.iterator(BATCH):
        terms = index_terms(f"{decision.message} {decision.response}")
        if terms:
            words.append(Words(decision_id=decision.pk, text=" ".join(terms)))
        for part in decision.parts[1:]:
            columns = {name: part.get(name, "") for name in ("intent", "agent", "stage", "outcome")}
            later_parts.append(LaterPart(decision_id=decision.pk, **columns))
        _charge(ledger, decision)
        if len(words) >= BATCH:
            Words.objects.bulk_create(words)
            words.clear()
    Words.objects.bulk_create(words)
    LaterPart.objects.bulk_create(later_parts, BATCH)
    charges = [Charge(merged=True, **dict(line), **amounts) for line, amounts in ledger.items()]
    Charge.objects.bulk_create(charges, BATCH)


def remove_entries(apps, schema_editor):
    for name in ("DecisionWords", "LaterPart", "Charge"):
        apps.get_model("routing", name).objects.all().delete()


def _charge(ledger, decision):
    """What no attempt accounts for was the router's. Nobody's groups were recorded."""
    used = defaultdict(Counter)
    rest = Counter(input_tokens=decision.input_tokens, output_tokens=decision.output_tokens, cost=decision.cost)
    for part in decision.parts:
        for attempt in part.get("attempts", []):
            usage = {name: (attempt.get("usage") or {}).get(name) or 0 for name in rest}
            used[attempt.get("agent", "")].update(usage)
            rest.subtract(usage)
    used["(router)"] = Counter({name: max(round(amount, 12), 0) for name, amount in rest.items()})
    kind = decision.owner.partition(":")[0]
    who = {
        "created": decision.created.replace(minute=0, second=0, microsecond=0),
        "owner": decision.owner,
        "key": decision.caller if kind == "key" else "",
        "user": {"login": decision.caller, "visitor": "(visitors)"}.get(kind, decision.user),
    }
    is_counted = False
    for agent, usage in used.items():
        if any(usage.values()):
            unpriced = not usage["cost"]
            line = ledger[*who.items(), ("agent", agent)]
            line.update(usage, unpriced_requests=int(unpriced))
            line.update(callers_unpriced_requests=int(unpriced and not is_counted))
            is_counted |= unpriced


class Migration(migrations.Migration):
    dependencies = [("routing", "0010_spend_alerts_and_search")]

    operations = [
        migrations.RunPython(enter_decisions, remove_entries),
        migrations.RunPython(make_index, drop_index),
    ]
