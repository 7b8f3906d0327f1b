"""A call to a client's own tool is forwarded to the client, and a later request brings its result."""

import uuid
from collections.abc import Sequence
from contextlib import suppress

from agents.base import Caller
from agents.client_tools import ClientResult
from routing.gate.json_size import cut_json
from routing.gate.run_tool import MAX_RESULT_CHARS
from routing.marks.storing import stored_call
from routing.models import ToolCall
from routing.models.states import CallStatus


def answered_by(results: Sequence[ClientResult], caller: Caller) -> list[ToolCall]:
    """Return those of the caller's own calls that these results are for, oldest first."""
    ids = []
    for result in results:
        with suppress(ValueError):  # another server may have made the call
            ids.append(uuid.UUID(result.call_id.removeprefix("call_")))
    forwarded = ToolCall.objects.filter(status__in=[CallStatus.FORWARDED, CallStatus.SUCCEEDED])
    calls = forwarded.filter(pk__in=ids, owner=caller.id).order_by("created")
    return [call for call in calls if call.is_for_client]


def record_results(calls: Sequence[ToolCall]) -> None:
    """Store each call's result, unless it has one already."""
    for call in calls:
        result = cut_json(stored_call(call, waits=False).result, MAX_RESULT_CHARS)
        ToolCall.objects.filter(pk=call.pk, status=CallStatus.FORWARDED).update(status=call.status, result=result)
