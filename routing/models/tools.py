"""Policies, and the audit of tool calls."""

import json
import uuid
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

from django.db import models
from django.utils import timezone

from agents import tool_errors
from agents.client_tools import is_client_tool
from agents.marks import Marks
from agents.models import Watched
from routing.models.records import TASK_CHARS, CallRecord, FileRecord, RouteRecord, cut_result
from routing.models.redaction import RecordsField, Redactable
from routing.models.states import CallStatus, GateVerdict, choices

NAME_WITHHELD = "(name withheld)"


class Tool(models.Model):
    """Tools are code, not rows. This only gives their list a place and a permission in the admin."""

    class Meta:
        managed = False
        default_permissions = ["view"]

    def __str__(self) -> str:
        return "tools"


class Policy(Watched):
    name = models.CharField(max_length=64, unique=True)
    tool = models.CharField(max_length=200)
    when = models.TextField(
        blank=True,
        help_text="A CEL condition over args, agent, caller, route and context, such as "
        'args.amount > 100 && caller.name != "back-office". Empty: always.',
    )
    effect = models.CharField(
        max_length=16,
        choices=[
            ("approve", "wait for approval"),
            ("confirm", "ask the user to confirm"),
            ("deny", "deny"),
            ("allow", "run without the gate's own question"),
        ],
    )
    approvers = models.JSONField(
        default=list,
        db_default=[],
        blank=True,
        help_text="For a call that waits for approval: a member of one of these groups decides, and never whoever "
        "asked. With none, staff or an admin key decides, and on a call of their own only a superuser or the key.",
    )

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "policies"

    def __str__(self) -> str:
        return self.name


class ToolCall(Redactable):
    """One attempt to call a tool, refused or not. It is stored before the tool runs."""

    id = models.UUIDField(primary_key=True)
    created = models.DateTimeField(default=timezone.now, db_index=True)
    decision = models.UUIDField(null=True, db_index=True)
    conversation = models.CharField(max_length=200, blank=True)
    agent = models.CharField(max_length=200, blank=True, help_text="Empty: called directly, with a key.")
    agent_id = models.CharField(max_length=200, blank=True)
    caller = models.CharField(max_length=200)
    user = models.CharField(max_length=200, blank=True)
    owner = models.CharField(max_length=250)

    tool = models.CharField(max_length=200)
    args = models.JSONField(null=True)
    consulted = models.CharField(max_length=200, blank=True, db_default="", help_text="For a consultation: of whom.")
    turn = models.UUIDField(null=True, help_text="The turn of a remote agent whose token made the call.")
    route = RecordsField(RouteRecord | None, null=True, blank=True)
    marks = RecordsField(Marks, db_default={"audience": None, "logged": True, "sources": []})
    verdict = models.CharField(max_length=16, choices=choices(GateVerdict))
    policy = models.CharField(max_length=64, blank=True)
    status = models.CharField(max_length=16, choices=choices(CallStatus))
    result = models.JSONField(null=True)
    files = RecordsField(list[FileRecord], default=list, db_default=[], blank=True)
    error = models.TextField(blank=True)
    detail = models.TextField(blank=True, help_text="For staff only.")
    ms = models.FloatField(default=0)
    trace_id = models.CharField(max_length=32, blank=True)
    # Renewed while it runs. Once it lapses, the process that ran it has died.
    lease = models.DateTimeField(null=True)

    # Whether this process has let it do something that a stand-in must not repeat.
    acted = False
    # Whether it failed only because its function was busy with other calls.
    found_no_thread = False
    # The waiting call that it turned out to repeat.
    joined: uuid.UUID | None = None
    # In words, for a call that this process has made wait for approval.
    who_decides = "staff"
    # The secrets of its request, by placeholder. They are stored only while it waits, in `Approval.sealed`.
    secrets: Mapping[str, tuple[str, str]] = MappingProxyType({})

    safe_fields = (
        *("id", "created", "decision", "conversation", "agent", "agent_id", "caller", "user", "owner"),
        *("route", "verdict", "policy", "status", "ms", "trace_id", "lease", "files", "marks", "consulted", "turn"),
    )

    class Meta:
        ordering = ["-created"]
        indexes = [models.Index(fields=["lease"], condition=models.Q(status="running"), name="running_calls")]

    def __str__(self) -> str:
        return self.tool or NAME_WITHHELD

    @cached_property
    def real_args(self) -> Any:
        """Return what the tool is sent. `args` is the same with its secrets masked, and is all that a row has."""
        return self.args

    @cached_property
    def real_result(self) -> Any:
        """Return what the tool returned. `result` is the same with its secrets masked, and is all that a row has."""
        return self.result

    @property
    def was_inferred(self) -> bool:
        """Return whether the request that led to it was only inferred."""
        return bool(self.route and self.route.inferred)

    @property
    def has_reached_tool(self) -> bool:
        return self.status in (CallStatus.SUCCEEDED, CallStatus.DECLINED, CallStatus.FAILED, CallStatus.UNKNOWN)

    @property
    def is_known_tool(self) -> bool:
        """Return whether the hub has a tool by this name. Any other name is a model's or a client's text."""
        return self.verdict != GateVerdict.UNKNOWN_TOOL and not self.is_for_client

    @property
    def is_for_client(self) -> bool:
        """Return whether the tool is a client's. Of the calls let through, only those lose their name if unlogged."""
        return is_client_tool(self.tool) or (not self.tool and self.verdict != GateVerdict.UNKNOWN_TOOL)

    @property
    def server(self) -> str:
        """Return the name of the MCP server whose tool it is, for a call to one."""
        return self.tool.partition(".")[0]

    @property
    def approval_id(self) -> uuid.UUID:
        return self.joined or self.id

    @property
    def id_for_client(self) -> str:
        return f"call_{self.id.hex}"

    def also_safe(self) -> tuple[str, ...]:
        return ("tool",) if self.is_known_tool else ()

    def unwrap(self) -> Any:
        """The result, or the exception that an agent gets instead."""
        if self.status in (CallStatus.SUCCEEDED, CallStatus.FORWARDED):
            return self.real_result
        if self.status == CallStatus.WAITING:
            raise tool_errors.ApprovalPending(str(self.approval_id))
        if self.consulted and self.has_reached_tool:  # another agent's failure is not held against this one
            raise tool_errors.Declined(self.error)
        if self.verdict == GateVerdict.NOT_CONNECTED:  # without the link, which the hub adds to the reply
            raise tool_errors.Denied(str(tool_errors.NotConnected(self.server)))
        if self.found_no_thread:
            raise tool_errors.ToolBusy(self.error)
        kinds: dict[str, type[tool_errors.ToolError]] = {
            GateVerdict.UNKNOWN_TOOL: tool_errors.UnknownTool,
            GateVerdict.INVALID: tool_errors.BadArguments,
            CallStatus.REFUSED: tool_errors.Denied,
            CallStatus.DECLINED: tool_errors.Declined,
            CallStatus.UNKNOWN: tool_errors.UnknownResult,
        }
        raise (kinds.get(self.verdict) or kinds.get(self.status, tool_errors.ToolFailed))(self.error)

    def as_record(self) -> CallRecord:
        return CallRecord(
            id=str(self.approval_id),
            tool=self.tool,
            args=self.args,
            status=self.status,
            error=self.error,
            acted=self.acted,
            result=cut_result(self.result_as_text(), TASK_CHARS),
            is_known_tool=self.is_known_tool,
            consulted=self.consulted,
        )

    def result_as_text(self) -> str:
        """Return what a model is told of the call."""
        if self.status == CallStatus.SUCCEEDED:
            return self.result if self.is_for_client else json.dumps(self.result, ensure_ascii=False)
        if self.status == CallStatus.FORWARDED:
            return json.dumps({"error": "No result came back."})
        if self.status == CallStatus.RUNNING:
            return json.dumps({"error": "The turn was stopped while this ran. It may have had its effect."})
        return json.dumps({"error": self.error}, ensure_ascii=False)
