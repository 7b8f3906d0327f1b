"""A tool call that waits for a person."""

import json
from collections.abc import Iterator
from typing import Any

from django.contrib.auth.models import User
from django.db import models
from django.utils import timezone

from agents.base import ApprovalResult, PendingCall
from routing.models.states import ApprovalStatus, Effect, WaitReason, choices
from routing.models.tools import ToolCall


class Approval(models.Model):
    call = models.OneToOneField(ToolCall, models.CASCADE, primary_key=True)
    effect = models.CharField(max_length=16, default=Effect.APPROVE.value, db_default=Effect.APPROVE.value)
    # Each `WaitReason` that it has.
    because = models.JSONField(default=list, db_default=[WaitReason.POLICY.value])
    # For a call that follows outside content: by argument, the source that holds its value, or `outside.USER`.
    found_in = models.JSONField(default=dict, db_default={})
    # If its request had secrets: those and the call's real arguments, encrypted, until the call is settled.
    sealed = models.TextField(blank=True, db_default="")
    status = models.CharField(max_length=16, choices=choices(ApprovalStatus), default=ApprovalStatus.PENDING.value)
    # The `Conversation`'s key. Its row is made only when the turn ends, and a direct call has none.
    conversation = models.UUIDField(null=True, db_index=True)
    # Of the tool and its arguments, for finding the same call again.
    digest = models.CharField(max_length=64, blank=True, db_default="", db_index=True)
    duplicate_of = models.UUIDField(null=True, help_text="The same call, which was waiting too or has been made.")
    expires = models.DateTimeField()
    # For each `approve` policy that matched when it began to wait, the `name` and `id` of its groups. No groups: staff.
    approvers = models.JSONField(default=list, db_default=[])
    # The ids of the users who may have been behind the call then.
    askers = models.JSONField(default=list, db_default=[])
    decider = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", help_text="Empty for a key.")
    decided_by = models.CharField(max_length=200, blank=True)
    decided = models.DateTimeField(null=True)
    reason = models.TextField(blank=True, db_default="", help_text="Why it was rejected. The asker reads this.")
    # The caller is told of the result once, by whichever process sets this.
    reported = models.BooleanField(default=False)
    follow_on = models.UUIDField(null=True, help_text="The decision in which the agent carried on.")
    reply = models.TextField(blank=True)
    # A client that keeps its own history never sees that reply. It hears of the result with its next message.
    untold = models.BooleanField(default=False, db_default=False)

    class Meta:
        ordering = ["-call__created"]
        indexes = [
            models.Index(fields=["expires"], condition=models.Q(reported=False), name="open_approvals"),
            models.Index(fields=["status"], condition=~models.Q(sealed=""), name="sealed_approvals"),
        ]

    def __str__(self) -> str:
        return f"{self.call.tool} for {self.call.user or self.call.caller}"

    @classmethod
    def pending(cls) -> models.QuerySet["Approval"]:
        return cls.objects.filter(reported=False, status=ApprovalStatus.PENDING, expires__gt=timezone.now())

    @classmethod
    def pending_for_staff(cls) -> models.QuerySet["Approval"]:
        return cls.pending().filter(effect=Effect.APPROVE)

    @property
    def state(self) -> str:
        """Its status, even if no hub has been running to mark it as expired."""
        lapsed = self.status == ApprovalStatus.PENDING and self.expires <= timezone.now()
        return ApprovalStatus.EXPIRED.value if lapsed else self.status

    @property
    def was_not_confirmed(self) -> bool:
        """Whether the asker went on to something else, and said neither yes nor no."""
        return self.effect == Effect.CONFIRM and self.status == ApprovalStatus.WITHDRAWN

    @property
    def shown_args(self) -> str:
        return spelt_out(json.dumps(self.call.args, indent=2, ensure_ascii=False))

    def as_dict(self) -> dict[str, Any]:
        of_call = ("id", "created", "tool", "args", "policy", "agent", "caller", "user", "conversation", "decision")
        own = ("effect", "because", "expires", "decided_by", "decided", "reason", "follow_on", "reply")
        return {
            **{field: getattr(self.call, field) for field in (*of_call, "result", "error")},
            **{field: getattr(self, field) for field in own},
            "files": [file.for_caller() for file in self.call.files],
            "status": self.state,
            "call_status": self.call.status,
            "possible_duplicate": self.duplicate_of is not None,
        }

    def as_pending(self) -> PendingCall:
        return PendingCall(str(self.pk), self.call.tool, self.call.args, self.call.agent)

    def for_agent(self) -> ApprovalResult:
        call = self.call
        return ApprovalResult(
            id=str(call.id),
            tool=call.tool,
            args=call.real_args,
            status=call.status,
            result=call.real_result,
            error=call.error,
            decided_by=self.decided_by,
            agent=call.agent,
            effect=self.effect,
            reason=self.reason,
        )


def argument_rows(args: Any) -> list[tuple[str, str]]:
    """Return a name and a value for each argument. A nested one is named by its path."""
    return [(spelt_out(name), spelt_out(value)) for name, value in _flatten("", args or {}) if name]


def spelt_out(text: str) -> str:
    """Characters that are invisible, or that reorder a line, become escapes: whoever decides must see what will run."""
    return "".join(char if char.isprintable() or char == "\n" else json.dumps(char)[1:-1] for char in text)


def _flatten(path: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and value:
        for name, each in value.items():
            yield from _flatten(f"{path}.{name}" if path else name or '""', each)
    elif isinstance(value, list) and any(isinstance(each, dict) for each in value):
        for index, each in enumerate(value):
            yield from _flatten(f"{path}[{index}]", each)
    elif isinstance(value, str) and value and value == value.strip():
        yield path, value
    else:
        yield path, json.dumps(value, ensure_ascii=False)
