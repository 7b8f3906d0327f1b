"""A consultation is a dispatch inside a tool call. The consulted agent is given the question and nothing else."""

import asyncio
from dataclasses import replace

from agents.runtime.registered import RegisteredAgent
from routing.classify.intent import Intent, Stage
from routing.conversations.memory import ConversationMemory
from routing.errors import Rejected
from routing.gate.json_size import cut_json
from routing.gate.run_tool import MAX_RESULT_CHARS
from routing.models import ToolCall
from routing.models.outcome import Outcome
from routing.models.states import CallStatus
from routing.pipeline.admit import Admission
from routing.pipeline.chain import Chain
from routing.pipeline.reply_writer import ReplyWriter
from routing.request.draft import DecisionDraft, PartDraft
from routing.request.plan import Plan, PlannedPart
from routing.request.request import MAX_MESSAGE_CHARS, Door, HubRequest

# The answer goes to an agent, and any file with it to the reply.
_DOOR = Door("consult", carries_files=True)
_STOPPED = "the turn ended before the answer came"


class Consultations:
    """These are the consultations of one part. None outlives it, so that the decision has the cost of each."""

    def __init__(self, admission: Admission, part: PartDraft) -> None:
        self._admission = admission
        self._part = part
        self._tasks: list[asyncio.Task[None]] = []
        self._has_stopped = False

    def start(self, call: ToolCall) -> asyncio.Task[None]:
        task = asyncio.create_task(self._consult(call))
        task.add_done_callback(lambda _: _end_if_running(call))
        self._tasks.append(task)
        if self._has_stopped:
            task.cancel()
        return task

    async def stop(self) -> None:
        self._has_stopped = True
        running = [task for task in self._tasks if task.cancel()]
        if running:
            await asyncio.wait(running)

    async def _consult(self, call: ToolCall) -> None:
        admission = self._admission
        try:
            await admission.services.limits.spending.check(
                admission.request.access.budgets, admission.draft.usage().cost
            )
            answer = await self._dispatch(call)
        except Rejected as error:
            call.status, call.error = CallStatus.FAILED, str(error)
            return
        call.files = answer.files
        if answer.outcome in (Outcome.ANSWERED, Outcome.REROUTED, Outcome.UNMATCHED):
            call.status, call.result = CallStatus.SUCCEEDED, cut_json(answer.response, MAX_RESULT_CHARS)
        else:
            call.status = CallStatus.DECLINED if answer.outcome is Outcome.REFUSED else CallStatus.FAILED
            call.error = answer.error or answer.response

    async def _dispatch(self, call: ToolCall) -> PartDraft:
        """Answer the question as a request of its own would be, with this one's caller, decision and secrets."""
        admission, outer = self._admission, self._admission.draft
        if call.consulted not in admission.snapshot.agents:
            raise Rejected(f"{call.consulted} was added after this message came")
        question = call.args["question"][:MAX_MESSAGE_CHARS]
        request = HubRequest(admission.request.access, question, _DOOR, outer.conversation)
        intent = Intent(call.consulted, 1.0, Stage.CONSULT, f"{call.agent} consulted it.")
        asker = admission.snapshot.registered_agents[call.agent]
        planned = PlannedPart(intent, question, call.marks, is_from_model=asker.kind.calls_model)

        plan = Plan(call.marks, [planned], question)
        draft = DecisionDraft(
            request, plan, outer.revision, outer.trace_id, outer.timeline, outer.secrets, outer.conversation, outer.id
        )
        draft.lot = outer.lot
        (part,) = draft.follow(plan)
        self._part.consultations.append(part)
        writer = ReplyWriter(draft, part, lambda event: None, admission.services.files)
        try:
            chain = Chain(replace(admission, request=request, draft=draft), planned, writer, self._no_memory)
            part.outcome = await chain.answer()
        finally:
            call.marks = call.marks.join(part.marks)
            self._part.marks = self._part.marks.join(call.marks)
        return part

    async def _no_memory(self, agent: RegisteredAgent) -> ConversationMemory:
        arrival = self._admission.place.on_arrival
        return ConversationMemory(arrival.conversation, arrival.request_count)


def _end_if_running(call: ToolCall) -> None:
    if call.status == CallStatus.RUNNING:
        call.status, call.error = CallStatus.FAILED, _STOPPED
