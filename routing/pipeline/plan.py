"""The third step decides what is to be done about a message: its parts, their agents, and what the hub says first."""

from dataclasses import replace
from typing import Any

from agents.base import FALLBACK, TASK
from agents.marks import UNMARKED, Marks
from routing.access.rights import NO_ACCESS
from routing.classify.intent import Intent, Stage
from routing.conversations.memory import ConversationMemory
from routing.conversations.sent_back import SentBack
from routing.files.store import FileOwner
from routing.gate.json_size import json_length
from routing.marks import outside
from routing.models.outcome import Outcome
from routing.pipeline import client_results, file_routing, waiting_calls
from routing.pipeline.admit import Admission
from routing.pipeline.choice import AgentChoice
from routing.pipeline.open_questions import open_questions, reminders
from routing.pipeline.recall import Recollection
from routing.request import notices
from routing.request.plan import Notice, Plan, PlannedPart
from routing.request.request import MAX_MESSAGE_CHARS


async def make_plan(admission: Admission, conversation: Recollection) -> Plan:
    request, secrets = admission.request, admission.draft.secrets
    described = [[tool.description, tool.schema] for tool in request.client_tools]
    sent: list[Any] = [request.message, request.instructions, dict(request.parameters), described]
    size = len(request.message) + len(request.instructions)
    if request.parameters or described:
        size += json_length([dict(request.parameters), described], MAX_MESSAGE_CHARS)
    message, instructions, parameters, described = await secrets.run(size, secrets.mask, sent)
    client_tools = [
        replace(tool, description=description, schema=schema)
        for tool, (description, schema) in zip(request.client_tools, described, strict=True)
    ]
    answer = await waiting_calls.read_answer(admission, conversation)
    if answer:
        parts = [answer]
    elif admission.over_limit:
        parts = [await _report_limit(admission, message)]
    elif request.results:
        parts = await client_results.parts_for_results(admission, conversation, message)
    else:
        parts = await _route(admission, conversation, message)

    # A decision is stored whole or not at all, and any reply may repeat an earlier message.
    memory = await conversation.now()
    meant_for = {agent for part in parts for agent in (part.intent.agent, part.intent.best)}
    marks = admission.snapshot.logging_of(meant_for).join(memory.marks, outside.marks_of_sent(request.instructions))
    if not request.follows:
        marks = marks.join(outside.marks_of_sent(request.message, has_files=bool(request.files)))
    parts = [replace(part, marks=part.marks.join(marks)) for part in parts]
    plan = Plan(
        marks, parts, message, instructions, parameters, client_tools, memory.previous, has_history=bool(memory.history)
    )

    refusal = _refusal(admission, memory, plan) or await _keep_uploads(admission, plan)
    if refusal:
        plan = plan.answered_by(refusal)
    else:
        opening = file_routing.opening(request, [part.intent for part in parts], admission.snapshot)
        plan = replace(plan, opening=[*reminders(memory, admission.snapshot, request, plan), *opening])
    return await waiting_calls.catch_up(admission, conversation, plan)


async def _report_limit(admission: Admission, message: str) -> PlannedPart:
    follows, limit = admission.request.follows, str(admission.over_limit)
    intent = Intent(follows.call.agent if follows else FALLBACK, 1.0, Stage.FOLLOW_UP, "The caller is over a limit.")
    text = notices.cannot_carry_on(follows, limit) if follows else limit
    return replace(await _part_for(admission, intent, message), notice=Notice(text, Outcome.LIMITED))


async def _route(admission: Admission, conversation: Recollection, message: str) -> list[PlannedPart]:
    """Route the message. One that has to wait for an earlier one is routed again, in the light of that one's reply."""
    request, snapshot = admission.request, admission.snapshot
    choice = AgentChoice(
        admission.services, request.with_message(message), snapshot, admission.named, conversation.earlier_turns
    )
    memory = await conversation.now()
    intents = await choice.intents(memory, admission.draft.router_call)
    if request.retry_of or any(snapshot.takes_turns(intent.agent) for intent in intents):
        newer = await conversation.in_turn()
        if newer.newest_decision != memory.newest_decision:
            intents = await choice.intents(newer, admission.draft.router_call)
    parts = [await _part_for(admission, intent, message) for intent in intents]
    if admission.named:
        return parts
    # An answer goes to the very id that asked, which may be one of a pattern's.
    questions = open_questions(await conversation.now(), snapshot, request)
    ids = {question.agent.name: question.agent_id for question in reversed(questions)}
    return [replace(part, agent_id=ids.get(part.intent.agent, "")) for part in parts]


async def _part_for(admission: Admission, intent: Intent, message: str) -> PlannedPart:
    request, snapshot = admission.request, admission.snapshot
    text = intent.text or message
    if intent.agent == TASK:
        sent_back = SentBack(request.access.caller, snapshot.private, admission.services.unlogged)
        text = await sent_back.without_quotes(text)
    marks = UNMARKED
    if intent.best in snapshot.private:  # if it only came near, the text stays between it and whoever answers
        marks = Marks.private_to({intent.best, intent.agent})
    if request.follows:
        marks = marks.join(snapshot.marks_of(request.follows.call))
    return PlannedPart(intent, text, marks, request.agent, follows=request.follows)


def _refusal(admission: Admission, memory: ConversationMemory, plan: Plan) -> Notice | None:
    """Return what the hub says in place of any agent, if there is a reason for that."""
    request, snapshot = admission.request, admission.snapshot
    agents = [part.intent.agent for part in plan.parts]
    if not request.access.has_allowance:
        return Notice(NO_ACCESS)
    if request.retry_of and request.retry_of != memory.newest_decision:
        return Notice(notices.ALREADY_RETRIED)
    if request.continues and not snapshot.registered_agents[agents[0]].can_continue:
        return Notice(notices.NOTHING_TO_CONTINUE)
    if request.files:
        return file_routing.refusal(request, agents, snapshot)
    return None


async def _keep_uploads(admission: Admission, plan: Plan) -> Notice | None:
    """Keep the message's files. If that cannot be done, return the notice that says so."""
    owner = FileOwner(admission.request.access.caller.id, admission.draft.conversation)
    if await admission.uploads.keep(owner, plan.marks):
        return None
    return Notice(notices.FILES_NOT_STORED)
