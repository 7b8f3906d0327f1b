"""Who may decide a waiting call. Every door and page asks here, and the answer is read from the database afresh."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from django.contrib.auth.models import Group

from agents.base import Caller
from agents.tools.catalogue import stored_tool
from agents.tools.registry import RegisteredTool
from routing.access.accounts import current_access
from routing.access.callers import CallerId
from routing.access.twins import active_users
from routing.config.store import load_policies
from routing.errors import Forbidden
from routing.gate.askers import is_own_call, possible_askers, recorded_caller
from routing.marks.sealing import unseal
from routing.models import Approval, ToolCall
from routing.models.decision import READ_TEXT
from routing.models.records import RouteRecord
from routing.models.states import ApprovalStatus, Effect
from routing.policies.approvers import Requirement, describe, names_groups, requirements_of
from routing.policies.rules import call_facts
from routing.policies.spec import PolicySpec


@dataclass(frozen=True)
class Decider:
    """Someone who would decide. Only a login is a person: a key has no `user` and no groups, whomever it speaks for."""

    caller: Caller | None
    is_staff: bool = False
    is_superuser: bool = False
    reads_text: bool = False
    user: int | None = None
    groups: frozenset[str] = frozenset()

    @classmethod
    def of(cls, caller: Caller | None, *, admin: bool = False, read_text: bool = False) -> "Decider":
        """`admin` and `read_text` are a key's. A login's rights are its user's, in the browser or with a token."""
        if caller is None or caller.kind != "login":
            return cls(caller, is_staff=admin, reads_text=admin and read_text)
        user = active_users().filter(pk=caller.pk).first()
        if not user:
            return cls(None)
        return cls(
            caller,
            is_staff=user.is_staff,
            is_superuser=user.is_superuser,
            reads_text=user.is_staff and user.has_perm(READ_TEXT),
            user=user.pk,
            groups=frozenset(user.groups.values_list("name", flat=True)),
        )

    def meets(self, requirement: Requirement) -> bool:
        if requirement.groups:
            return not self.groups.isdisjoint(requirement.groups)
        return self.is_staff


class ApprovalRules:
    """The rules as they stand. It remembers what it has read, so make one for each request."""

    def __init__(self) -> None:
        self._callers: dict[str, Caller] = {}
        self._askers: dict[str, list[int]] = {}
        self._tools: dict[str, RegisteredTool | None] = {}

    def require(self, decider: Decider, approval: Approval) -> None:
        if self._allows(decider, approval):
            return
        if approval.effect == Effect.CONFIRM:
            raise Forbidden("This is for whoever asked to decide.")
        requirements = self.requirements(approval)
        has_approvers = names_groups(requirements)
        message = f"This is for {describe(requirements) if has_approvers else 'staff or an admin key'} to decide."
        if decider.user in self.askers(approval):
            message += " You asked for it, so it must be someone else."
        elif decider.user is None and has_approvers:
            message += " A key is no person, so they must sign in or use their own access token."
        raise Forbidden(message)

    def can_decide(self, decider: Decider, approval: Approval) -> bool:
        return approval.state == ApprovalStatus.PENDING and self._allows(decider, approval)

    def waiting_for(self, decider: Decider) -> list[uuid.UUID]:
        """The approvals that they can decide now, oldest first. Confirmations are not among them."""
        if not (decider.is_staff or decider.groups):
            return []
        pending = Approval.pending_for_staff().select_related("call").reverse()
        if not self._named_groups:
            pending = pending.defer("call__args")  # they can be long, and no condition will be evaluated
        return [approval.pk for approval in pending if self._allows(decider, approval)]

    def has_inbox(self, decider: Decider) -> bool:
        if decider.is_staff or decider.groups & self._named_groups:
            return True
        return bool(self.waiting_for(decider))

    def requirements(self, approval: Approval) -> tuple[Requirement, ...]:
        """Return the requirements of the policies that matched when the call was made, and of those that match now."""
        recorded = self.recorded(approval)
        if not (names_groups(recorded) or self._named_groups):
            return recorded
        return tuple(dict.fromkeys([*recorded, *self._current(unseal(approval))]))

    def recorded(self, approval: Approval) -> tuple[Requirement, ...]:
        """Return the requirements from when the call was made, with each group under its present name."""
        requirements = []
        for groups in approval.approvers:
            names = [self._group_names.get(group["id"], group["name"]) for group in groups]
            requirements.append(Requirement(tuple(names)))
        return tuple(requirements)

    def askers(self, approval: Approval) -> set[int]:
        """Return the users who may have asked, by their names then and now, so that changing one gains nothing."""
        call = approval.call
        if call.owner not in self._askers:
            self._askers[call.owner] = possible_askers(call)
        return {*approval.askers, *self._askers[call.owner]}

    def missing_groups(self, approval: Approval) -> list[str]:
        named = {name for requirement in self.requirements(approval) for name in requirement.groups}
        return sorted(named - set(self._group_names.values()))

    def anyone_can_decide(self, approval: Approval) -> bool:
        requirements = self.requirements(approval)
        if not names_groups(requirements):
            return True
        people = active_users().exclude(pk__in=self.askers(approval))
        for requirement in requirements:
            if requirement.groups:
                people = people.filter(groups__name__in=requirement.groups)
            else:
                people = people.filter(is_staff=True)
        return people.exists()

    def _allows(self, decider: Decider, approval: Approval) -> bool:
        if approval.effect == Effect.CONFIRM:
            return is_own_call(approval, decider.caller)
        # Most people already fail here, which spares evaluating any condition.
        recorded = self.recorded(approval)
        if not recorded or not all(map(decider.meets, recorded)):
            return False
        requirements = self.requirements(approval)
        if not all(map(decider.meets, requirements)):
            return False
        if decider.is_superuser and not names_groups(requirements):  # so that one person can try the hub
            return True
        return decider.user is None or decider.user not in self.askers(approval)

    def _current(self, call: ToolCall) -> tuple[Requirement, ...]:
        if call.tool not in self._tools:
            self._tools[call.tool] = stored_tool(call.tool)
        tool = self._tools[call.tool]
        if not tool:  # the gate will refuse it, whoever approves
            return ()
        policies = [policy for policy in self._policies if policy.applies_to(tool)]
        route = call.route or RouteRecord()
        facts = call_facts(tool, call.real_args, call.agent, self._caller(call), route, call.marks)
        return requirements_of(policies, facts)

    def _caller(self, call: ToolCall) -> Caller:
        """Return the call's caller. One who has lost their access is known only by name."""
        if call.owner not in self._callers:
            access = current_access(CallerId.parse(call.owner))
            self._callers[call.owner] = access.caller if access else recorded_caller(call)
        return self._callers[call.owner]

    @cached_property
    def _policies(self) -> list[PolicySpec]:
        return [policy for policy in load_policies() if Effect(policy.effect) is Effect.APPROVE]

    @cached_property
    def _named_groups(self) -> set[str]:
        return {name for policy in self._policies for name in policy.approvers}

    @cached_property
    def _group_names(self) -> dict[int, str]:
        return dict(Group.objects.values_list("pk", "name"))


def note_who_decides(approval: Approval, call: ToolCall, requirements: Iterable[Requirement]) -> None:
    """Fills in, without saving, what a later change of policy or of name must not loosen."""
    approval.askers = possible_askers(call)
    approval.approvers = []
    for requirement in requirements:
        ids = dict(Group.objects.filter(name__in=requirement.groups).values_list("name", "pk"))
        approval.approvers.append([{"name": name, "id": ids.get(name)} for name in requirement.groups])
