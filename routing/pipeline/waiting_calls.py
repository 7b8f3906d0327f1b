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
from routing.pipeline.answer_words import may_take_back, takes_back, yes_or_no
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
        message = self._request.message
        answer = yes_or_no(message)
        if answer is None and not may_take_back(message):
            return False
        await self._place.wait_for_earlier_turns()
        shown = self._just_shown()
        to_confirm = [each for each in shown if each.effect == Effect.CONFIRM]
        if answer is not None and to_confirm:
            await self._answer_confirmation(to_confirm[-1], answer)
            return True
        if answer is False:
            return await self._withdraw(shown[-1:])
        return await self._withdraw([each for each in shown if takes_back(message, each.call)])

    async def catch_up(self) -> None:
        """Begins the reply with results that the sender has not seen, and with the confirmations that it drops."""
        dropped = await self._drop_unconfirmed()
        await self._tell_news(dropped)
        if not self._request.wants_text:
            return
        for each in dropped:
            notice = notices.not_confirmed(each.call)
            self._keep_private(notice, each)
            self._draft.say_first(notice)

    async def keep_unheard_news(self) -> None:
        """For a reply that never reached its end."""
        if self._news and (self._draft.preface or self._draft.outcome in (Outcome.CANCELLED, Outcome.FAILED)):
            await database.run_with_timeout(approval_store.give_back_untold, self._news)

    async def _drop_unconfirmed(self) -> list[Approval]:
        """A confirmation lasts until the next message, whatever that says."""
        if self._request.approval:
            return []
        unconfirmed = [each for each in self._pending() if each.effect == Effect.CONFIRM]
        return await self._approvals.drop(unconfirmed, "the user did not confirm it")

    async def _tell_news(self, dropped: list[Approval]) -> None:
        """A client that keeps its own history hears of results at the start of the reply, and so does the agent."""
        if not (self._request.hears_news and self._place.memory.untold):
            return
        await self._place.wait_for_earlier_turns()  # one of them may be the agent's report
        memory = self._place.memory
        self._news = await database.run_with_timeout(approval_store.take_untold, list(memory.untold))
        told = []
        for each in self._news:
            text = notices.news(each, dropped)
            self._keep_private(text, each)
            told.append(Message("assistant", text, each.call.agent, private_to=self._mark(each)))
        self._place.memory = replace(memory, history=[*memory.history, *told])
        self._draft.say_first(*(message.text for message in told))

    def _pending(self) -> list[Approval]:
        return [each for each in self._place.memory.pending if each.status == ApprovalStatus.PENDING]

    def _just_shown(self) -> list[Approval]:
        """The waiting calls of the reply that the sender had before them. One that came up since is not among them."""
        arrival = self._place.on_arrival
        if not arrival.newest or not self._has_seen(arrival.newest):
            return []
        asking = [part for part in arrival.newest.parts if part.outcome == Outcome.AWAITING_APPROVAL]
        shown = [uuid.UUID(call.id) for part in asking for call in part.calls if call.status == CallStatus.WAITING]
        waiting = {each.pk: each for each in arrival.pending}
        return [waiting[pk] for pk in dict.fromkeys(shown) if pk in waiting]

    def _has_seen(self, exchange: Exchange) -> bool:
        """Only the chat page shows what an agent says unasked, and a client with its own history may have gone back."""
        if not exchange.typed:
            return self._request.door == "chat"
        history = self._request.history
        return history is None or exchange.fingerprint == last_fingerprint(self._request.access.caller, history)

    async def _answer_confirmation(self, approval: Approval, is_yes: bool) -> None:
        caller, call = self._request.access.caller, approval.call
        part = self._only_part(approval, "The message answers a request for confirmation.", is_yes=is_yes)
        try:
            if is_yes:
                part.calls.append(call)
                part.agent_acted = True  # the call goes on even if this request is stopped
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
            self._reply(part, notices.result_of(approval.for_agent()))
        else:
            part.approval = approval.for_agent()
            part.text = in_words(part.approval)
            part.agent_id = call.agent_id
            part.route = call.route
            part.files += call.files
        others = [each for each in self._pending() if each.pk != approval.pk]
        self._place.memory = replace(self._place.memory, pending=others)

    async def _withdraw(self, approvals: list[Approval]) -> bool:
        """Returns whether there were any."""
        if not approvals:
            return False
        withdrawn = await self._approvals.drop(approvals, "withdrawn by the asker")
        for each in withdrawn:
            self._keep_private(notices.withdrawn([each]), each)
        part = self._only_part(approvals[-1], "The message withdraws a waiting call.")
        self._reply(part, notices.withdrawn(withdrawn) or notices.TOO_LATE)
        return True

    def _only_part(self, approval: Approval, reason: str, *, is_yes: bool = False) -> PartDraft:
        """Only a yes shows that an inferred request was meant."""
        route = approval.call.route
        inferred = bool(route and route.inferred) and not is_yes
        self._draft.divide([Intent(approval.call.agent, 1.0, Stage.FOLLOW_UP, reason, inferred=inferred)])
        self._draft.parts[0].private_to |= self._mark(approval)
        return self._draft.parts[0]

    def _mark(self, approval: Approval) -> frozenset[str]:
        return privacy.call_mark(approval.call, self._snapshot.private)

    def _keep_private(self, text: str, about: Approval) -> None:
        mark = self._mark(about)
        if mark:
            self._draft.asides.append(Aside(text=text, private_to=sorted(mark)))

    def _reply(self, part: PartDraft, notice: str, outcome: Outcome = Outcome.ANSWERED) -> None:
        part.notice = notice
        part.agent_acted = True  # it settled a call, so there is nothing to retry
        part.outcome = outcome
