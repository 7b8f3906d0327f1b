"""Writes a call's row before it runs, and the approval for one that must wait."""

import hashlib
import json
import threading
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils.crypto import salted_hmac

from agents.tools.schemas.arguments import Schema
from routing.access import turn_tokens
from routing.access.accounts import current_access
from routing.alerts import approvals as alerts
from routing.gate import duplicates
from routing.gate.deciders import note_who_decides
from routing.gate.judge import CallOrigin, Judgement
from routing.marks.sealing import seal
from routing.marks.storing import stored_call
from routing.models import Approval, Conversation, ToolCall
from routing.models.locks import lock_until_commit
from routing.models.states import CallStatus, Effect, GateVerdict
from routing.policies.rules import bind_arguments

UNRECORDED = "it could not be recorded, so it was not run"


def still_has_access(origin: CallOrigin) -> bool:
    """Read from the database, since a user may have been deactivated or a key revoked a moment ago."""
    access = current_access(origin.access.caller)
    return access is not None and access.reaches(origin.agent)


def record_call(call: ToolCall, origin: CallOrigin, given_up: threading.Event) -> None:
    with transaction.atomic():
        if origin.access.turn:
            turn_tokens.count_call(origin.access.turn)
        stored_call(call, waits=False).save(force_insert=True)
    _cancel_if(given_up, call)


def record_start(call: ToolCall) -> None:
    ToolCall.objects.filter(pk=call.pk).update(status=call.status, error=call.error, lease=call.lease)


def record_marks(call: ToolCall) -> None:
    ToolCall.objects.filter(pk=call.pk).update(marks=call.marks)


def record_waiting_call(
    call: ToolCall, origin: CallOrigin, schema: Schema, judgement: Judgement, given_up: threading.Event
) -> None:
    """If an agent has made the same call in this conversation and that still waits, this one joins it.

    That holds too if the first has had its yes and is with its approvers, where a second yes would have it run twice.
    """
    approval = Approval(
        call=call,
        effect=Effect.CONFIRM if call.verdict == GateVerdict.UNCONFIRMED else Effect.APPROVE,
        because=list(judgement.because),
        found_in=judgement.found_in,
        sealed=seal(call),
        digest=_digest(call, schema),
        expires=call.created + timedelta(seconds=settings.HUB_APPROVAL_SECONDS),
    )
    note_who_decides(approval, call, judgement.requirements)
    if origin.agent:
        approval.conversation = Conversation.pk_for(origin.access.caller, origin.conversation)
    with transaction.atomic():
        if origin.access.turn:
            turn_tokens.count_call(origin.access.turn)
        lock_until_commit(f"approval {approval.digest}")
        twin = _twin_to_join(approval)
        if twin:
            call.joined = twin.pk
            call.verdict, call.error = twin.call.verdict, twin.call.error
            stored_call(call, waits=False).save(force_insert=True)
            return
        approval.duplicate_of = duplicates.original_of(approval)
        stored_call(call, waits=True).save(force_insert=True)
        approval.save(force_insert=True)
        alerts.waiting(approval)
    _cancel_if(given_up, call)


def _twin_to_join(approval: Approval) -> Approval | None:
    """Return the oldest approval of the same call that waits in the same conversation."""
    if not approval.conversation:
        return None
    here = Approval.pending().filter(conversation=approval.conversation, effect__in=[approval.effect, Effect.APPROVE])
    return here.filter(digest=approval.digest).select_related("call").last()


def _digest(call: ToolCall, schema: Schema) -> str:
    """The same whether a default is spelt out or not, and however a number is written."""
    text = json.dumps([call.tool, bind_arguments(call.real_args, schema)], sort_keys=True)
    whole_numbers_alike = json.loads(text, parse_float=_int_if_whole)
    canonical = json.dumps(whole_numbers_alike)
    if call.real_args != call.args:  # a card's number could be guessed from a plain digest
        return salted_hmac(__name__, canonical, algorithm="sha256").hexdigest()
    return hashlib.sha256(canonical.encode()).hexdigest()


def _int_if_whole(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number


def _cancel_if(given_up: threading.Event, call: ToolCall) -> None:
    """A write that was held up may land after its caller was told to try again. Nobody must then approve it."""
    if given_up.is_set():
        Approval.objects.filter(pk=call.pk).delete()
        alerts.take_back(call.pk)
        ToolCall.objects.filter(pk=call.pk).update(status=CallStatus.FAILED, error=UNRECORDED, lease=None)
