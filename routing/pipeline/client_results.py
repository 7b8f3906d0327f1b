"""A request that brings the results of a client's tools goes back to the agent that called them."""

import copy
from dataclasses import replace

from agents.base import FALLBACK
from agents.marks import Marks
from routing.classify.intent import Intent, Stage
from routing.marks import outside
from routing.models import ToolCall
from routing.models.states import CallStatus
from routing.pipeline.admit import Admission
from routing.pipeline.choice import AgentChoice
from routing.pipeline.recall import Recollection
from routing.request import notices
from routing.request.plan import Notice, PlannedPart

_FROM_CLIENT = Marks.from_source(outside.CLIENT)


async def parts_for_results(admission: Admission, conversation: Recollection, message: str) -> list[PlannedPart]:
    """Return a part for each agent whose calls the results answer."""
    by_agent: dict[str, list[ToolCall]] = {}
    for call in await _with_results(admission):
        if call.agent in admission.snapshot.registered_agents:
            by_agent.setdefault(call.agent, []).append(call)
    if not by_agent:
        return [await _part_by_last_message(admission, conversation, message)]
    parts = [_part_for(admission, calls, message) for calls in by_agent.values()]
    await conversation.place.wait_for_earlier_turns()
    if not conversation.can_go_on_from(parts[0].results):
        return [replace(parts[0], notice=Notice(notices.CALL_FORGOTTEN))]
    return parts


async def _with_results(admission: Admission) -> list[ToolCall]:
    secrets = admission.draft.secrets
    texts = {result.call_id: result.text for result in admission.request.results}
    calls = [copy.copy(call) for call in admission.place.answered_calls if call.id_for_client in texts]
    for call in calls:
        text = texts[call.id_for_client]
        call.result = await secrets.run(len(text), secrets.mask_incoming, text)
        call.status = CallStatus.SUCCEEDED
    return calls


def _part_for(admission: Admission, calls: list[ToolCall], message: str) -> PlannedPart:
    first = calls[0]
    is_named = admission.named is not None and admission.named.name == first.agent
    stage = Stage.NAMED if is_named else Stage.FOLLOW_UP
    reason = "The request brings the result of this agent's call."
    intent = Intent(first.agent, 1.0, stage, reason, inferred=first.was_inferred)
    marks = _FROM_CLIENT.join(*map(admission.snapshot.marks_of, calls))
    return PlannedPart(intent, message, marks, first.agent_id, results=calls)


async def _part_by_last_message(admission: Admission, conversation: Recollection, message: str) -> PlannedPart:
    """Route by what the user last said, for calls that the hub has no record of."""
    request, memory = admission.request, await conversation.now()
    said = [each for each in memory.history if each.role == "user" and each.text.strip()]
    if not (said and memory.history[-1].calls):
        intent = Intent(FALLBACK, 1.0, Stage.FOLLOW_UP, "The hub has no record of the call.")
        return PlannedPart(intent, message, _FROM_CLIENT, notice=Notice(notices.CALL_FORGOTTEN))
    choice = AgentChoice(
        admission.services,
        request.with_message(said[-1].text),
        admission.snapshot,
        admission.named,
        conversation.earlier_turns,
    )
    # The message was sent in an earlier request, so its marks say whether the router model may read it.
    intents = await choice.intents(
        replace(memory, marks=memory.marks.join(said[-1].marks)), admission.draft.router_call
    )
    stage = Stage.NAMED if admission.named else Stage.FOLLOW_UP
    part = PlannedPart(replace(intents[0], stage=stage, text=""), message, _FROM_CLIENT, request.agent)
    if message or admission.snapshot.registered_agents[part.intent.agent].kind.calls_model:
        return part
    return replace(part, notice=Notice(notices.takes_no_results(part.intent.agent)))
