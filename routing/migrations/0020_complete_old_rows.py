"""Rows from earlier releases get what later ones store, so that no code has to tell them apart."""

import hashlib
import json

from django.db import migrations

from agents import plugins
from agents.tools.registry import plugin_tools

BATCH = 500


def withdraw_deleted_agents(apps, schema_editor):
    """Take the names of deleted agents out of keys and allowances."""
    configured = set(apps.get_model("agents", "AgentConfig").objects.values_list("name", flat=True))
    if not configured:  # its keys may have been made ahead of its agents
        return
    known = {*configured, *plugins.patterns(), "task"}
    for model in ("Key", "Allowance"):
        rows = apps.get_model("routing", model).objects
        for pk, agents in list(rows.values_list("pk", "agents")):
            # A pattern stays even if its plug-in is not loaded for the migration.
            kept = [name for name in agents if name in known or "*" in name]
            if kept != agents:
                rows.filter(pk=pk).update(agents=kept, all_agents=False)


def name_staff_as_approvers(apps, schema_editor):
    """Give an approval that recorded no approvers one requirement with no groups, which means staff."""
    approvals = apps.get_model("routing", "Approval").objects
    approvals.filter(effect="approve", approvers=[]).update(approvers=[[]])


def digest_open_calls(apps, schema_editor):
    """Give each open approval the digest by which the same call finds it."""
    schemas = {tool.name: tool.schema for tool in plugin_tools}
    for server, listing in apps.get_model("agents", "McpServer").objects.values_list("name", "listing"):
        for listed in listing:
            schemas[f"{server}.{listed['name']}"] = listed.get("schema") or {}
    approvals = apps.get_model("routing", "Approval").objects
    for pk, tool, args in list(approvals.filter(digest="", reported=False).values_list("pk", "call__tool", "call__args")):
        text = json.dumps([tool, defaults_of(schemas.get(tool, {})) | (args or {})], sort_keys=True)
        whole_numbers_alike = json.loads(text, parse_float=int_if_whole)
        approvals.filter(pk=pk).update(digest=hashlib.sha256(json.dumps(whole_numbers_alike).encode()).hexdigest())


def defaults_of(schema):
    defaults = {}
    for name, argument in schema.get("properties", {}).items():
        if isinstance(argument, dict) and "default" in argument:
            defaults[name] = argument["default"]
    return defaults


def int_if_whole(text):
    number = float(text)
    return int(number) if number.is_integer() else number


def mark_unpriced_decisions(apps, schema_editor):
    """Mark tokens that were stored with a cost of 0, which stood for an unknown cost."""
    decisions = apps.get_model("routing", "Decision").objects.order_by("pk").only("parts", "router_call")
    batch = list(decisions[:BATCH])
    while batch:
        changed = [decision for decision in batch if mark_unpriced_attempts(decision)]
        decisions.bulk_update(changed, ["parts"])
        for decision in batch:
            if decision.router_call and mark_unpriced(decision.router_call):
                decisions.filter(pk=decision.pk).update(router_call=decision.router_call)
        batch = list(decisions.filter(pk__gt=batch[-1].pk)[:BATCH])


def mark_unpriced_attempts(decision):
    changed = False
    for part in decision.parts:
        for attempt in part.get("attempts", ()):
            changed |= mark_unpriced(attempt)
    return changed


def mark_unpriced(attempt):
    """Return whether the attempt was changed."""
    usage = attempt.get("usage", {})
    if "unpriced" in usage or usage.get("cost") or not (usage.get("input_tokens") or usage.get("output_tokens")):
        return False
    usage["unpriced"] = True
    return True


def count_unpriced_requests(apps, schema_editor):
    """Count every request as unpriced wherever a rollup has tokens, no cost and no such count."""
    rollups = apps.get_model("routing", "Rollup").objects
    for pk, counts in list(rollups.values_list("pk", "counts")):
        changed = False
        for each in (counts, counts.get("router", {}), *counts.get("agents", {}).values()):
            if "unpriced" not in each and each.get("tokens") and not each.get("cost"):
                each["unpriced"] = each.get("requests") or each.get("attempts", 0)
                changed = True
        if changed:
            rollups.filter(pk=pk).update(counts=counts)


class Migration(migrations.Migration):
    dependencies = [("routing", "0019_marks"), ("agents", "0008_config_token")]

    operations = [
        migrations.RunPython(withdraw_deleted_agents, migrations.RunPython.noop),
        migrations.RunPython(name_staff_as_approvers, migrations.RunPython.noop),
        migrations.RunPython(digest_open_calls, migrations.RunPython.noop),
        migrations.RunPython(mark_unpriced_decisions, migrations.RunPython.noop),
        migrations.RunPython(count_unpriced_requests, migrations.RunPython.noop),
    ]
