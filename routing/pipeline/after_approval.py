"""The request with which an agent carries on, once its call has been decided."""

import json

from agents.base import ApprovalResult
from agents.support.text import excerpt
from routing.access.rights import Access
from routing.models import Approval
from routing.models.states import CallStatus
from routing.pipeline.request import HubRequest

_CARRY_ON = "No call that was to follow it has run: do the rest of the user's request now, or say that it is not done."
_STOP = "Do not try it again unless asked to. Say what else of the user's request is not done."


def request_after(approval: Approval, access: Access) -> HubRequest:
    call, result = approval.call, approval.for_agent()
    message = in_words(result)
    return HubRequest(
        access,
        message,
        "approval",
        call.conversation,
        call.agent_id,
        approval=result,
        route=call.route,
        returned_files=call.files,
    )


def in_words(approval: ApprovalResult) -> str:
    what = f"The call to {approval.tool} with {excerpt(json.dumps(approval.args, ensure_ascii=False), 2000)}"
    if approval.status == CallStatus.SUCCEEDED:
        result = json.dumps(approval.result, ensure_ascii=False)[:60_000]
        return f"{what} was approved by {approval.decided_by} and has run. {_CARRY_ON} Its result: {result}"
    return f"{what} did not succeed ({approval.status}): {approval.error[:2000]}. {_STOP}"
