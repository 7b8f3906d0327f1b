"""What a policy would have done to recent calls. Nothing runs, and nothing is stored."""

import json
from dataclasses import dataclass, field, replace

from agents.base import Caller
from agents.support.text import excerpt
from agents.tools.registry import ToolRegistry
from routing.access.accounts import current_access
from routing.access.callers import CallerId
from routing.access.permissions import Actor
from routing.gate.askers import recorded_caller
from routing.models import ToolCall
from routing.models.decision import READ_TEXT
from routing.models.records import RouteRecord
from routing.models.states import Effect, GateVerdict
from routing.policies import rules
from routing.policies.spec import EVERY_TOOL, PolicySpec

RECENT_CALLS = 100

# The gate refuses these before it comes to the policies.
_NEVER_JUDGED = (GateVerdict.UNKNOWN_TOOL, GateVerdict.NOT_GRANTED, GateVerdict.INVALID)
_WOULD = {
    Effect.DENY: "Denied",
    Effect.APPROVE: "Held for approval",
    Effect.CONFIRM: "Held for confirmation",
    Effect.ALLOW: "Spared the gate's own question",
    None: "No match",
}


@dataclass(frozen=True)
class PreviewRow:
    call: ToolCall
    arguments: str
    would: str
    matches: bool
    fails: bool


@dataclass
class Preview:
    # Empty for someone who may not read text, who gets only the counts.
    rows: list[PreviewRow] = field(default_factory=list)
    tried: int = 0
    matched: int = 0
    failed: int = 0
    # Calls whose arguments were not stored.
    skipped: int = 0
    # Trying one rule after another would spell the arguments out, so even the counts take the right to read text.
    withheld: bool = False


def preview(policy: PolicySpec, tools: ToolRegistry, actor: Actor) -> Preview:
    """Try a policy, which `check_policy` must have passed, on the recent calls to its tools."""
    may_read = actor.has_permission(READ_TEXT)
    reads_arguments = bool(policy.when) and "args" in rules.compiled(policy.when).variables()
    if reads_arguments and not may_read:
        return Preview(withheld=True)
    names = [policy.tool]
    if policy.tool == EVERY_TOOL:
        names = [tool.name for tool in tools if policy.applies_to(tool)]
    result = Preview()
    callers: dict[str, Caller] = {}
    for call in (
        ToolCall.objects.filter(tool__in=names).exclude(verdict__in=_NEVER_JUDGED).defer("result")[:RECENT_CALLS]
    ):
        if reads_arguments and not _has_arguments(call, tools):
            result.skipped += 1
            continue
        if call.owner not in callers:
            callers[call.owner] = _caller(call)
        route = call.route or RouteRecord()
        facts = rules.call_facts(tools[call.tool], call.args or {}, call.agent, callers[call.owner], route, call.marks)
        row = _row(call, rules.evaluate_policies([policy], facts))
        result.tried += 1
        result.matched += row.matches
        result.failed += row.fails
        if may_read:
            result.rows.append(row)
    result.rows.sort(key=lambda row: not (row.matches or row.fails))
    return result


def _has_arguments(call: ToolCall, tools: ToolRegistry) -> bool:
    if not isinstance(call.args, dict):
        return False
    return bool(call.args) or not tools[call.tool].schema.get("required")


def _caller(call: ToolCall) -> Caller:
    """A call does not record its caller's groups, so these are today's."""
    access = current_access(CallerId.parse(call.owner))
    if access:
        return replace(access.caller, name=call.caller, user=call.user)
    return recorded_caller(call)


def _row(call: ToolCall, result: rules.PolicyResult) -> PreviewRow:
    arguments = "(not stored)" if call.args is None else excerpt(json.dumps(call.args, ensure_ascii=False), 160)
    if result.error:
        return PreviewRow(call, arguments, f"Denied, because it fails: {result.error}", matches=False, fails=True)
    return PreviewRow(call, arguments, _WOULD[result.effect], matches=result.effect is not None, fails=False)
