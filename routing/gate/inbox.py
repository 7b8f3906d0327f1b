"""What one person is shown of approvals: which ones, and how much of each."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.db.models import Q

from routing.gate import duplicates, explanation
from routing.gate.deciders import ApprovalRules, Decider
from routing.models import Approval, Decision
from routing.models.approval import argument_rows
from routing.models.states import ApprovalStatus, Effect
from routing.policies.approvers import describe, names_groups

PENDING = 200
RECENT = 20


@dataclass(frozen=True)
class ApprovalCard:
    approval: Approval
    can_decide: bool
    # Whether it shows the call's arguments, and why it did not succeed.
    shows_arguments: bool
    # Whether it also shows the tool's result and the agent's reply.
    shows_text: bool
    # The message that led to the call.
    message: str = ""
    # These two are for a waiting call whose policies name approvers.
    who_decides: str = ""
    obstacle: str = ""
    # For a waiting call: whether it is being shown to whoever asked for it.
    is_askers: bool = False
    # For a possible duplicate: when the call that it repeats was made, if it was.
    original_made: datetime | None = None

    @property
    def argument_rows(self) -> list[tuple[str, str]]:
        return argument_rows(explanation.shown_args(self.approval))

    @property
    def warning(self) -> str:
        return explanation.warning(self.approval)

    @property
    def origins(self) -> list[tuple[str, str]]:
        return explanation.origins(self.approval, for_asker=self.is_askers or self.approval.effect == Effect.CONFIRM)

    @property
    def secrets_sent(self) -> list[str]:
        return explanation.secrets_sent(self.approval)


class Inbox:
    def __init__(self, decider: Decider) -> None:
        self.decider = decider
        self._rules = ApprovalRules()

    @cached_property
    def exists(self) -> bool:
        """Staff have one, and so does anyone whom a policy names."""
        return self._rules.has_inbox(self.decider)

    @cached_property
    def to_decide(self) -> list[uuid.UUID]:
        return self._rules.waiting_for(self.decider)

    @cached_property
    def listed(self) -> list[uuid.UUID]:
        """The waiting calls on their page. Staff also watch those that others must decide."""
        waiting = list(self.to_decide)
        if self.decider.is_staff:
            waiting += Approval.pending_for_staff().reverse().values_list("pk", flat=True)[:PENDING]
        return list(dict.fromkeys(waiting))[:PENDING]

    def theirs(self) -> Q:
        """What a person can decide, and what they have decided."""
        return Q(pk__in=self.to_decide) | Q(decider=self.decider.user)

    def waiting_cards(self) -> list[ApprovalCard]:
        found = Approval.objects.select_related("call").in_bulk(self.listed)
        return self._cards(found[pk] for pk in self.listed if pk in found)

    def settled_cards(self) -> list[ApprovalCard]:
        settled = Approval.objects.filter(effect=Effect.APPROVE).exclude(pk__in=Approval.pending())
        if not self.decider.is_staff:
            settled = settled.filter(decider=self.decider.user).order_by("-decided")
        return self._cards(settled.select_related("call")[:RECENT])

    def card(self, approval: Approval, *, is_own: bool = False, message: str = "") -> ApprovalCard:
        """Someone who may not read text sees the arguments of another's call only if they can decide it, or did."""
        can_decide = self._rules.can_decide(self.decider, approval)
        shows_text = is_own or self.decider.reads_text
        who_decides = obstacle = ""
        is_askers = False
        if approval.state == ApprovalStatus.PENDING and approval.effect == Effect.APPROVE:
            is_askers = self.decider.user in self._rules.askers(approval)
            requirements = self._rules.requirements(approval)
            if names_groups(requirements):
                who_decides = describe(requirements)
                obstacle = "" if can_decide else self._obstacle(approval)
        shows_arguments = shows_text or can_decide or self._has_decided(approval)
        original_made = _when_original_was_made(approval)
        return ApprovalCard(
            approval, can_decide, shows_arguments, shows_text, message, who_decides, obstacle, is_askers, original_made
        )

    def _has_decided(self, approval: Approval) -> bool:
        """Return whether this person decided the call, and is still an approver."""
        return approval.decider_id is not None and approval.decider_id == self.decider.user and self.exists

    def _cards(self, approvals: Iterable[Approval]) -> list[ApprovalCard]:
        approvals = list(approvals)
        said: dict[uuid.UUID | None, str] = {}
        if self.decider.reads_text:
            decisions = Decision.objects.filter(pk__in=[each.call.decision for each in approvals], follows=None)
            said = dict(decisions.values_list("pk", "message"))
        return [self.card(each, message=said.get(each.call.decision, "")) for each in approvals]

    def _obstacle(self, approval: Approval) -> str:
        if self._rules.anyone_can_decide(approval):
            return ""
        missing = self._rules.missing_groups(approval)
        if missing:
            return f"Nobody can decide this now: there is no longer a group named {' or '.join(missing)}."
        return "Nobody can decide this now: there is no such person, apart from whoever asked."


def _when_original_was_made(approval: Approval) -> datetime | None:
    if not approval.duplicate_of:
        return None
    made = Approval.objects.filter(pk=approval.duplicate_of, call__status__in=duplicates.MADE)
    return made.values_list("decided", flat=True).first()
