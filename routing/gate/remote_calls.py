"""A remote agent's calls come in as requests of their own, on any worker. They belong to its turn all the same."""

from django.db.models import QuerySet

from agents.marks import UNMARKED, Marks
from routing.access.rights import Access
from routing.access.turn_tokens import MAX_TOOL_CALLS
from routing.config.snapshot import Snapshot
from routing.gate.deciders import ApprovalRules
from routing.gate.judge import CallOrigin
from routing.marks.masking import Secrets
from routing.models import Exchange, ToolCall, TurnToken
from routing.models.states import CallStatus
from routing.policies.approvers import describe


def origin_of(token: TurnToken, access: Access, snapshot: Snapshot, secrets: Secrets) -> CallOrigin:
    """Return the origin of a call that is made with this token.

    The hub cannot see what the agent has read, so the agent itself is a source, unless it is trusted.
    """
    marks = token.marks.join(*map(snapshot.marks_of, _calls_with(token).defer("args", "result")))
    spec = snapshot.agents.get(token.agent)
    if not (spec and spec.trusted):
        marks = marks.join(Marks.from_source(token.agent))
    return CallOrigin(
        access,
        token.agent,
        token.decision,
        token.conversation,
        token.agent_id,
        marks,
        by_model=True,
        secrets=secrets,
        route=token.route,
        is_consulted=token.is_consulted,
    )


def read_earlier(token: TurnToken, snapshot: Snapshot) -> Marks:
    """Return the sources of what the agent has read by token in this conversation.

    It may remember a turn that the hub's history has dropped, such as one that was retried.
    """
    exchanges = Exchange.objects.filter(conversation__owner=token.owner, conversation__name=token.conversation)
    calls = ToolCall.objects.filter(decision__in=exchanges.values("decision"), agent=token.agent).exclude(turn=None)
    newest = calls.defer("args", "result")[:MAX_TOOL_CALLS]  # each has the marks of those of earlier turns
    return UNMARKED.join(*map(snapshot.marks_of, newest)).only_sources()


def end_turn(token: TurnToken, snapshot: Snapshot) -> list[ToolCall]:
    """Take the token back, and return the calls that were made with it. No further one can be recorded."""
    TurnToken.objects.filter(pk=token.pk).delete()
    calls = list(_calls_with(token).exclude(status=CallStatus.JOINED).select_related("approval").order_by("created"))
    for call in calls:
        may_have_run = call.status in (CallStatus.RUNNING, CallStatus.SUCCEEDED, CallStatus.FAILED, CallStatus.UNKNOWN)
        call.acted = may_have_run and (call.tool not in snapshot.tools or snapshot.tools[call.tool].side_effects)
        if call.status == CallStatus.WAITING:
            call.who_decides = describe(ApprovalRules().recorded(call.approval))
    return calls


def _calls_with(token: TurnToken) -> QuerySet[ToolCall]:
    return ToolCall.objects.filter(decision=token.decision, turn=token.pk)
