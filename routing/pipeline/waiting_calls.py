"""What a message means for the calls that wait in its conversation, and what its sender has yet to hear of them."""

import uuid
from dataclasses import replace

from agents.base import Message
from agents.support import database
from routing.classify.intent import Intent, Stage
from routing.config.snapshot import Snapshot
from routing.conversations import privacy
from routing.conversations.fingerprints import last_fingerprint
from routing.conversations.place import ConversationPlace
from routing.errors import Conflict
from routing.gate import approval_store
from routing.gate.approvals import Approvals
from routing.models import Approval, Exchange
from routing.models.outcome import Outcome
from routing.models.records import Aside
from routing.models.states import ApprovalStatus, CallStatus, Effect
from routing.pipeline import notices
from routing.pipeline.after_approval import in_words
from routing.pipeline.answer_words import Retraction, yes_or_no
from routing.pipeline.draft import DecisionDraft, PartDraft


class WaitingCalls:
    def __init__(
        self, approvals: Approvals, snapshot: Snapshot, draft: DecisionDraft, place: ConversationPlace
    ) -> None:
        self._approvals = approvals
        self._snapshot = snapshot
        self._draft = draft
        self._place = place
        self._request = draft.request
        self._news: list[Approval] = []

    async def take_answer(self) -> bool:
        """Confirm, decline or withdraw, if the message says to. Returns whether that is all that it says.

        If so the draft has its one part, and the message is not routed.
        """
        if self._place.memory.is_new or self._request.approval or self._request.retry_of:
            return False
        if self._request.files:  # an answer goes to no agent, and so neither would they
            return False
        answer = yes_or_no(self._request.message)
        retraction = Retraction(self._request.message)
        if answer is None and not retraction:
            return False
        await self._place.wait_for_earlier_turns()
        shown = self._just_shown()
        if answer is not None and shown and shown.effect == Effect.CONFIRM:
            await self._answer_confirmation(shown, answer)
            return True
        if answer is False and shown:
            return await self._withdraw([shown], whole_message=True)
        return await self._withdraw(self._retracted(retraction), whole_message=retraction.is_whole_message)

    async def drop_unconfirmed(self) -> list[Approval]:
        """A confirmation lasts until the next message, whatever that says."""
        if self._request.approval:
            return []
        unconfirmed = [each for each in self._pending() if each.effect == Effect.CONFIRM]
        return await self._approvals.drop(unconfirmed, "the user did not confirm it")

    async def tell_news(self, dropped: list[Approval]) -> None:
        """A client that keeps its own history hears of results at the start of the reply, and so does the agent."""
        if not (self._request.hears_news and self._place.memory.untold):
            return
        await self._place.wait_for_earlier_turns()  # one of them may be the agent's report
        memory = self._place.memory
        self._news = await database.run_with_timeout(approval_store.take_untold, list(memory.untold))
        told = []
        for each in self._news:
            text = notices.news(each, dropped)
            self._keep_private(text, [each])
            told.append(Message("assistant", text, each.call.agent, private_to=self._mark(each)))
        self._place.memory = replace(memory, history=[*memory.history, *told])
        self._draft.say_first(*(message.text for message in told))

    async def keep_unheard_news(self) -> None:
        """For a reply that never reached its end."""
        if self._news and (self._draft.preface or self._draft.outcome in (Outcome.CANCELLED, Outcome.FAILED)):
            await database.run_with_timeout(approval_store.give_back_untold, self._news)

    def _pending(self) -> list[Approval]:
        return [each for each in self._place.memory.pending if each.status == ApprovalStatus.PENDING]

    def _just_shown(self) -> Approval | None:
        """The last call of the reply that the sender had before them. One that came up since then is not it."""
        arrival = self._place.on_arrival
        if not arrival.newest or not self._has_seen(arrival.newest):
            return None
        asking = [part for part in arrival.newest.parts if part.outcome == Outcome.AWAITING_APPROVAL]
        shown = [uuid.UUID(call.id) for part in asking for call in part.calls if call.status == CallStatus.WAITING]
        waiting = {each.pk: each for each in arrival.pending}
        candidates = [waiting[pk] for pk in shown if pk in waiting]
        # A yes can only be for a confirmation.
        return max(reversed(candidates), key=lambda each: each.effect == Effect.CONFIRM, default=None)

    def _has_seen(self, exchange: Exchange) -> bool:
        """Only the chat page shows what an agent says unasked, and a client with its own history may have gone back."""
        if not exchange.typed:
            return self._request.door == "chat"
        history = self._request.history
        return history is None or exchange.fingerprint == last_fingerprint(self._request.access.caller, history)

    def _retracted(self, retraction: Retraction) -> list[Approval]:
        pending = self._pending()
        named = retraction.names(pending)
        if named:
            return named
        # "Cancel that" is about something else if the last reply did or asked something else.
        memory = self._place.memory
        calls = [call for part in memory.newest.parts for call in part.calls] if memory.newest else []
        has_moved_on = any(call.acted for call in calls) or (memory.previous and memory.previous.asked)
        if has_moved_on and not any(call.status == CallStatus.WAITING for call in calls):
            return []
        return retraction.points_at(pending)

    async def _answer_confirmation(self, approval: Approval, is_yes: bool) -> None:
        caller, call = self._request.access.caller, approval.call
        part = self._only_part(approval, "The message answers a request for confirmation.")
        try:
            if is_yes:
                part.calls.append(call)
                await self._approvals.confirm(approval, caller.user or caller.name)
            else:
                await self._approvals.reject(approval, caller.user or caller.name)
        except Conflict as conflict:
            part.calls.clear()
            self._reply(part, str(conflict))
            return
        if not is_yes:
            self._reply(part, notices.declined(call))
        elif approval.status == ApprovalStatus.PENDING:
            self._reply(part, notices.awaiting_approval([call]), Outcome.AWAITING_APPROVAL)
        elif call.agent not in self._snapshot.registered_agents:
            self._reply(part, notices.result_of(approval))
        else:
            part.approval = approval.for_agent()
            part.text = in_words(part.approval)
            part.agent_id = call.agent_id
            part.route = call.route
            part.files += call.files
        others = [each for each in self._pending() if each.pk != approval.pk]
        self._place.memory = replace(self._place.memory, pending=others)
        dropped = await self.drop_unconfirmed()
        if dropped and is_yes:
            self._keep_private(notices.dropped(dropped), dropped)
            self._draft.say_first(notices.dropped(dropped))

    async def _withdraw(self, approvals: list[Approval], *, whole_message: bool) -> bool:
        if not approvals:
            return False
        withdrawn = await self._approvals.drop(approvals, "withdrawn by the asker")
        notice = notices.withdrawn(withdrawn) or notices.TOO_LATE
        for each in withdrawn:
            self._keep_private(notices.withdrawn([each]), [each])
        if whole_message:
            self._reply(self._only_part(approvals[-1], "The message withdraws a waiting call."), notice)
        else:
            self._draft.say_first(notice)
        return whole_message

    def _only_part(self, approval: Approval, reason: str) -> PartDraft:
        self._draft.divide([Intent(approval.call.agent, 1.0, Stage.FOLLOW_UP, reason)])
        self._draft.parts[0].private_to |= self._mark(approval)
        return self._draft.parts[0]

    def _mark(self, approval: Approval) -> frozenset[str]:
        return privacy.call_mark(approval.call, self._snapshot.private)

    def _keep_private(self, text: str, about: list[Approval]) -> None:
        mark = privacy.joint_mark(map(self._mark, about))
        if mark:
            self._draft.asides.append(Aside(text=text, private_to=sorted(mark)))

    def _reply(self, part: PartDraft, notice: str, outcome: Outcome = Outcome.ANSWERED) -> None:
        part.notice = notice
        part.agent_acted = True  # it settled a call, so there is nothing to retry
        part.outcome = outcome
