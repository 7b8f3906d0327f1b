"""The gate's rules, in order: known, granted, valid arguments, not denied, confirmed, approved. It does no I/O."""

import asyncio
import json
import uuid
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from agents.base import CONSULT
from agents.marks import UNMARKED, Marks
from agents.support.text import excerpt, unknown
from agents.tool_errors import BadArguments
from agents.tools.registry import RegisteredTool, is_granted
from agents.tools.schemas.arguments import ArgumentValidator
from routing.access.rights import Access
from routing.config import colleagues
from routing.config.snapshot import Snapshot
from routing.gate.json_size import json_length
from routing.marks import outside, showing
from routing.marks.masking import Secrets
from routing.models import ToolCall
from routing.models.records import RouteRecord
from routing.models.states import Effect, GateVerdict, WaitReason
from routing.policies import rules
from routing.policies.approvers import Requirement, describe, requirements_of

MAX_ARGUMENT_CHARS = 100_000
QUICK_ARGUMENT_CHARS = 1000

_AWAITING_YES = "awaiting the user's confirmation"
_CONSULTATION = ArgumentValidator(
    {
        "properties": {"agent": {"type": "string"}, "question": {"type": "string", "minLength": 1}},
        "required": ["agent", "question"],
    }
)

# It starts the consultation that a call asks for. The task sets the call's outcome.
StartConsultation = Callable[[ToolCall], asyncio.Task[None]]


@dataclass(frozen=True)
class CallOrigin:
    """Who is making a call: an agent on a caller's behalf, or with no agent the caller itself."""

    access: Access
    agent: str = ""
    decision: uuid.UUID | None = None
    conversation: str = ""
    # Which of a pattern's ids the agent was answering to.
    agent_id: str = ""
    # The marks of all that the call's maker has been given, which its arguments and result may repeat.
    marks: Marks = UNMARKED
    # Whether a model chose the call. A model may obey what it has read, and code does not.
    by_model: bool = False
    # It returns where the values of some arguments came from, for a card to say.
    trace: Callable[[dict[str, Any]], dict[str, str]] = lambda args: {}
    secrets: Secrets = field(default_factory=Secrets)
    # The client's own tools that the model was offered, by their names in the hub.
    client_tools: Collection[str] = ()
    route: RouteRecord = field(default_factory=RouteRecord)
    # An agent's code may outlive its turn, as a thread does after a timeout.
    turn_has_ended: Callable[[], bool] = lambda: False
    # Set for the second look at a call that has waited, when there is no yes left to ask for.
    is_confirmed: bool = False
    # Whether the agent is answering another's question, and so may only read.
    is_consulted: bool = False
    start_consultation: StartConsultation | None = None
    # A turn's calls share this, so that they are judged and recorded in the order in which they were made.
    judging: asyncio.Lock = field(default_factory=asyncio.Lock)


@dataclass(frozen=True)
class Judgement:
    verdict: GateVerdict
    message: str = ""
    policy: str = ""
    detail: str = ""
    # What is required of an approver, if the call needs one, be that at once or after the asker's yes.
    requirements: tuple[Requirement, ...] = ()
    because: tuple[WaitReason, ...] = ()
    found_in: Mapping[str, str] = field(default_factory=dict)
    # The agent to consult, if the call is a consultation that may go ahead, at once or after a yes.
    consulted: str = ""


ACCESS_LOST = Judgement(GateVerdict.NOT_GRANTED, "whoever asked no longer has access")
TURN_ENDED = Judgement(GateVerdict.NOT_GRANTED, "its turn has ended")


def is_quick(snapshot: Snapshot, name: str, args: Any) -> bool:
    """Whether judging the call is little enough work for the event loop."""
    has_patterns = name in snapshot.tools and snapshot.tools[name].arguments.has_patterns
    return not has_patterns and json_length(args, QUICK_ARGUMENT_CHARS) <= QUICK_ARGUMENT_CHARS


def judge(snapshot: Snapshot, origin: CallOrigin, name: str, args: Any) -> Judgement:
    if name in origin.client_tools:
        return _judge_for_client(snapshot, origin, args)
    grants = snapshot.grants(origin.agent, origin.access)
    if name == CONSULT and origin.agent and not is_granted(name, grants):
        return _judge_consultation(snapshot, origin, args)
    if name not in snapshot.tools:
        return Judgement(
            GateVerdict.UNKNOWN_TOOL, unknown("tool", name, [tool.name for tool in snapshot.granted(grants)])
        )
    if origin.turn_has_ended():
        return TURN_ENDED
    if not is_granted(name, grants):
        holder = f"the agent {origin.agent}" if origin.agent else "this caller"
        return _not_granted(snapshot, origin, f"{name} is not granted to {holder}")
    tool = snapshot.tools[name]
    if origin.is_consulted and tool.side_effects:
        return Judgement(GateVerdict.NOT_GRANTED, f"{name} has side effects, and a consulted agent may only read")
    judgement = _fault_in(args, tool.arguments.check, origin.secrets) or _judge_valid_call(snapshot, origin, tool, args)
    if origin.is_consulted and judgement.because:
        message = f"this call to {name} would have to wait for a person, and a consulted agent cannot wait"
        return Judgement(GateVerdict.DENIED, message, judgement.policy)
    return judgement


def _not_granted(snapshot: Snapshot, origin: CallOrigin, message: str) -> Judgement:
    """Refuse a call with this message, unless the cause is that its agent cannot act for this caller at all."""
    if origin.agent:
        spec = snapshot.agents.get(origin.agent)
        if not spec:
            message = f"the agent {origin.agent} has been deleted"
        elif not spec.enabled:
            message = f"the agent {origin.agent} is disabled"
        elif not origin.access.reaches(origin.agent):
            message = f"whoever asked no longer has access to the agent {origin.agent}"
    return Judgement(GateVerdict.NOT_GRANTED, message)


def _fault_in(args: Any, check: Callable[[Any], object], secrets: Secrets) -> Judgement | None:
    try:
        if json_length(args, MAX_ARGUMENT_CHARS) > MAX_ARGUMENT_CHARS:
            raise BadArguments(f"the arguments are longer than {MAX_ARGUMENT_CHARS:,} characters")
        check(args)
        lost = secrets.placeholders_in(json.dumps(args, ensure_ascii=False))
    except BadArguments as error:
        return Judgement(GateVerdict.INVALID, str(error))
    except (TypeError, ValueError):  # what staff approve must be exactly what runs
        return Judgement(GateVerdict.INVALID, "the arguments must be plain JSON values")
    if lost:
        message = f"{lost[0]} stands for a value that the hub no longer has, so the user must give it again"
        return Judgement(GateVerdict.DENIED, message)
    return None


def _judge_for_client(snapshot: Snapshot, origin: CallOrigin, args: Any) -> Judgement:
    """The client checks and runs the call, and knows what it has sent. It cannot know what else the model has read."""
    if origin.turn_has_ended():
        return TURN_ENDED
    fault = _fault_in(args, _require_object, origin.secrets)
    if fault:
        return fault
    remote_agents = [name for name, agent in snapshot.registered_agents.items() if agent.remote]
    own_names = {*remote_agents, *(tool.name for tool in snapshot.tools)}
    if outside.came_through_hub(origin.marks, own_names) and not origin.is_confirmed:
        return Judgement(GateVerdict.UNCONFIRMED, _AWAITING_YES, because=(WaitReason.UNTRUSTED,))
    return Judgement(GateVerdict.ALLOWED)


def _judge_consultation(snapshot: Snapshot, origin: CallOrigin, args: Any) -> Judgement:
    """A question to a remote agent is an outward call. Any other stays in the hub, and takes its marks along."""
    if origin.turn_has_ended():
        return TURN_ENDED
    if origin.is_consulted:
        return Judgement(GateVerdict.NOT_GRANTED, "a consulted agent may not consult in turn")
    fault = _fault_in(args, _CONSULTATION.check, origin.secrets)
    if fault:
        return fault
    name = args["agent"]
    if name not in consultable(snapshot, origin.agent, origin.access, origin.marks):
        return _not_granted(snapshot, origin, f'the agent {origin.agent} may not consult "{excerpt(name, 64)}"')
    may_be_steered = origin.by_model and outside.sources_of(origin.marks)
    if may_be_steered and snapshot.registered_agents[name].remote and not origin.is_confirmed:
        return Judgement(GateVerdict.UNCONFIRMED, _AWAITING_YES, because=(WaitReason.UNTRUSTED,), consulted=name)
    return Judgement(GateVerdict.ALLOWED, consulted=name)


def consultable(snapshot: Snapshot, agent: str, access: Access, marks: Marks) -> dict[str, str]:
    """Return the description of each agent that this one may put a question with these marks to."""
    spec = snapshot.agents.get(agent)
    if not (spec and spec.consults and spec.enabled and access.reaches(agent)):
        return {}
    advisers = colleagues.advisers(snapshot, spec, access)
    return {each.name: each.description for each in advisers if showing.may_see(each.name, marks)}


def _require_object(args: Any) -> None:
    if not isinstance(args, dict):
        raise BadArguments("the arguments must be a JSON object")
    json.dumps(args, allow_nan=False)


def awaiting_approval(policy: str, requirements: tuple[Requirement, ...]) -> Judgement:
    message = f"awaiting approval by {describe(requirements)}"
    because = (WaitReason.POLICY,)
    return Judgement(GateVerdict.NEEDS_APPROVAL, message, policy, requirements=requirements, because=because)


def _judge_valid_call(snapshot: Snapshot, origin: CallOrigin, tool: RegisteredTool, args: Any) -> Judgement:
    """The asker's yes comes before an approval, since an approver cannot know whether the call was asked for."""
    policies = snapshot.policies_for(tool)
    is_inferred = tool.side_effects and origin.route.inferred
    may_be_steered = origin.by_model and outside.sources_of(origin.marks) and outside.has_consequences(tool, args)
    if not (policies or is_inferred or may_be_steered):
        return Judgement(GateVerdict.ALLOWED)
    facts = rules.call_facts(tool, args, origin.agent, origin.access.caller, origin.route, origin.marks)
    result = rules.evaluate_policies(policies, facts)
    matches = result.matches
    if Effect.DENY in matches:
        return _denial(matches[Effect.DENY], result.error)

    requirements = requirements_of(policies, facts) if Effect.APPROVE in matches else ()
    because = []
    if is_inferred and Effect.ALLOW not in matches:
        because.append(WaitReason.INFERRED)
    # A policy for every tool is too wide to say that this one is harmless in an attacker's hands.
    is_waived = any(each.name == matches.get(Effect.ALLOW) and each.tool == tool.name for each in policies)
    if may_be_steered and not is_waived:
        because.append(WaitReason.UNTRUSTED)
    needs_yes = bool(because) or Effect.CONFIRM in matches
    if needs_yes and not origin.is_confirmed:
        policy = matches.get(Effect.CONFIRM) or matches.get(Effect.APPROVE, "")
        if policy:
            because.append(WaitReason.POLICY)
        return Judgement(
            GateVerdict.UNCONFIRMED, _AWAITING_YES, policy, requirements=requirements, because=tuple(because)
        )
    if requirements:
        return awaiting_approval(matches[Effect.APPROVE], requirements)
    return Judgement(GateVerdict.ALLOWED, policy=matches.get(Effect.ALLOW, ""))


def _denial(policy: str, error: str) -> Judgement:
    why = "could not be evaluated, so it denies" if error else "denies"
    return Judgement(GateVerdict.DENIED, f"the policy {policy} {why} this call", policy, error)
