"""A rehearsed turn's calls are answered from the record. Nothing here can reach a tool or another agent."""

import json
from typing import Any

from agents.client_tools import is_client_tool
from routing.models import ToolCall
from routing.models.states import CallStatus
from routing.rehearsal.calls import AskedCall, CallReader
from routing.transcripts.reading import RecordedCall, RecordedTurn

_SETTLED = (CallStatus.SUCCEEDED, CallStatus.FAILED, CallStatus.DECLINED, CallStatus.REFUSED)


class RecordedCalls:
    def __init__(self, turn: RecordedTurn, reader: CallReader) -> None:
        self._recorded = [call for step in turn.steps for call in step.calls]
        self.asked = [reader.read(step.record.step, call.tool, call.args) for step in turn.steps for call in step.calls]
        self._taken: list[int] = []

    def take(self, call: AskedCall) -> RecordedCall | None:
        """Return the record's own such call. A read may be repeated at will, and an action only as often as it was."""
        same = [at for at, each in enumerate(self.asked) if each.meaning == call.meaning]
        # The gate may have refused one spelling and taken another.
        same.sort(
            key=lambda at: json.dumps(self.asked[at].args, sort_keys=True) != json.dumps(call.args, sort_keys=True)
        )
        untaken = [at for at in same if at not in self._taken]
        if untaken:
            self._taken.append(untaken[0])
            return self._recorded[untaken[0]]
        if same and not call.is_action:
            return self._recorded[max(same)]
        return None


def has_result(call: RecordedCall) -> bool:
    """Return whether the call had a result within its own turn."""
    if is_client_tool(call.tool):
        return False
    return bool(call.result) or bool(call.row and _ended_at_once(call.row))


def result_of(call: RecordedCall) -> Any:
    """Return what the model was told, be that an error. Only the row has it if another call ended the turn."""
    text = call.row.result_as_text() if call.row and not call.result else call.result
    try:
        return json.loads(text)
    except ValueError:  # a number in it has been masked
        return text


def _ended_at_once(row: ToolCall) -> bool:
    return row.status in _SETTLED and not hasattr(row, "approval")
