"""An agent may pass its request to another, which gets the user's own words. A model may obey an outsider in that."""

from collections.abc import Collection
from dataclasses import dataclass

from agents.config.spec import AgentSpec
from agents.marks import Marks
from routing.classify.intent import Intent, Stage
from routing.config import colleagues
from routing.marks import outside, showing
from routing.pipeline.briefing import Briefing
from routing.pipeline.file_routing import takes_fewer
from routing.request.draft import PartDraft
from routing.request.plan import PlannedPart

MAX_HAND_OVERS = 2


@dataclass(frozen=True)
class HandOvers:
    """These are the rules for one attempt."""

    briefing: Briefing

    def offered(self) -> dict[str, str]:
        """Return the description of each agent that could be handed the request, were nothing read or done first."""
        admission, agent, planned = self.briefing.admission, self.briefing.agent, self.briefing.planned
        request = admission.request
        if not agent.spec.hands_over_to or request.continues or planned.intent.stage is Stage.CONSULT:
            return {}
        if sum(part.intent.stage is Stage.HAND_OVER for part in admission.draft.parts) >= MAX_HAND_OVERS:
            return {}
        offered = {}
        for each in colleagues.receivers(admission.snapshot, agent.spec, request.access):
            loses_files = takes_fewer(each, agent.spec, request.files)
            may_see = showing.may_see(each.name, planned.marks)
            if may_see and not loses_files and each.name not in self._have_had_it():
                offered[each.name] = each.description
        return offered

    def obstacle(self, receiver: str) -> str:
        """Return why the request cannot go to that agent now, or nothing if it can."""
        admission, part, planned = self.briefing.admission, self.briefing.part, self.briefing.planned
        if receiver not in self.offered():
            return "that agent cannot be given this message"
        if part.has_acted or part.approvals or planned.follows or admission.request.results:
            return "work on it has already begun"
        if part.pieces and not admission.request.wants_text:
            return "the reply has already begun"
        return why_not_receive(admission.snapshot.agents[receiver], (), part.marks)

    def make(self, receiver: str) -> None:
        """Plan the receiver's part. The message is then one to the receiver too, and as private and unlogged."""
        snapshot, part, planned = self.briefing.admission.snapshot, self.briefing.part, self.briefing.planned
        reason = f"{self.briefing.agent.name} handed it over."
        intent = Intent(
            receiver, planned.intent.confidence, Stage.HAND_OVER, reason, text=planned.intent.text, inferred=True
        )
        of_receiver = snapshot.logging_of([receiver]).join(snapshot.audience_of([receiver]))
        marks = planned.marks.join(part.marks.only_sources(), of_receiver)
        part.handed_to = PlannedPart(intent, planned.text, marks, came_from=self._have_had_it())
        for each in self._parts_so_far():
            each.marks = each.marks.join(of_receiver)

    def _parts_so_far(self) -> list[PartDraft]:
        """Return this part, and those that were handed over on the way to it."""
        parts = [self.briefing.part]
        for earlier in reversed(self.briefing.admission.draft.parts):
            if earlier.handed_to is parts[-1].planned:
                parts.append(earlier)
        return parts

    def _have_had_it(self) -> frozenset[str]:
        return self.briefing.planned.came_from | {attempt.agent for attempt in self.briefing.part.attempts}


def why_not_receive(agent: AgentSpec, came_from: Collection[str], marks: Marks) -> str:
    """Return why a hand-over with these marks may not reach the agent, be that as its receiver or as a stand-in."""
    if agent.name in came_from:
        return "it has had this message already"
    if outside.sources_of(marks) and colleagues.acts_unseen(agent):
        return "outside content has been read, and that agent may act without asking"
    return ""
