"""The gate's rules, in order: known, granted, valid arguments, policy. No I/O happens here."""

import json
import uuid
from dataclasses import dataclass
from typing import Any

from agents.support.text import unknown
from agents.tool_errors import BadArguments
from agents.tools.registry import is_granted
from routing.access.rights import Access
from routing.config.snapshot import Snapshot
from routing.models.states import GateVerdict
from routing.policies import rules

MAX_ARGUMENT_CHARS = 100_000


@dataclass(frozen=True)
class CallOrigin:
    """Who is making a call: an agent on a caller's behalf, or with no agent the caller itself."""

    access: Access
    agent: str = ""
    decision: uuid.UUID | None = None
    conversation: str = ""
    # Which of a pattern's ids the agent was answering to.
    agent_id: str = ""
    # Off when the message that led to the call is not logged. Its arguments and result would give that away.
    logged: bool = True


@dataclass(frozen=True)
class Judgement:
    verdict: GateVerdict
    message: str = ""
    policy: str = ""
    detail: str = ""


def judge(snapshot: Snapshot, origin: CallOrigin, name: str, args: Any) -> Judgement:
    grants = snapshot.grants(origin.agent, origin.access)
    if name not in snapshot.tools:
        return Judgement(
            GateVerdict.UNKNOWN_TOOL, unknown("tool", name, [tool.name for tool in snapshot.granted(grants)])
        )
    if not is_granted(name, grants):
        holder = f"the agent {origin.agent}" if origin.agent else "this caller"
        return Judgement(GateVerdict.NOT_GRANTED, f"{name} is not granted to {holder}")

    tool = snapshot.tools[name]
    try:
        tool.arguments.check(args)
        if len(json.dumps(args, ensure_ascii=False)) > MAX_ARGUMENT_CHARS:
            raise BadArguments(f"the arguments are longer than {MAX_ARGUMENT_CHARS:,} characters")
    except BadArguments as error:
        return Judgement(GateVerdict.INVALID, str(error))
    except (TypeError, ValueError):  # what staff approve must be exactly what runs
        return Judgement(GateVerdict.INVALID, "the arguments must be plain JSON values")

    ruling = rules.evaluate_policies(snapshot.policies.get(name, ()), tool, args, origin.agent, origin.access.caller)
    if ruling.effect == "deny":
        why = "could not be evaluated, so it denies" if ruling.error else "denies"
        return Judgement(GateVerdict.DENIED, f"the policy {ruling.policy} {why} this call", ruling.policy, ruling.error)
    if ruling.effect == "approve":
        return Judgement(GateVerdict.NEEDS_APPROVAL, "awaiting approval by staff", ruling.policy)
    return Judgement(GateVerdict.ALLOWED)
