"""A remote task that has asked a question gets the next message, unless the user plainly turns elsewhere."""

import re
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

from agents.base import FALLBACK, TASK
from agents.config.spec import AgentSpec
from routing.classify import follow_up
from routing.classify.classifier import MAX_CHARS, Classifier
from routing.classify.intent import Intent, PreviousAgent, RoutingQuery, Stage
from routing.classify.router import off_loop
from routing.classify.stages import route_locally
from routing.config.snapshot import Snapshot
from routing.conversations.memory import ConversationMemory
from routing.conversations.waiting_tasks import REMINDERS
from routing.models.records import Aside
from routing.pipeline.answer_words import gives_thanks, yes_or_no
from routing.pipeline.file_routing import Classify
from routing.request.plan import Plan
from routing.request.request import HubRequest

# Another agent takes a message from a waiting task only with this much confidence.
PLAIN = 0.6

_CLAUSE_END = re.compile(r"[.!?;,:](?:\s+|$)|\s[-\u2013\u2014]+\s|[\n\u3002\uff0c\uff01]")


@dataclass(frozen=True)
class OpenQuestion:
    """This is a waiting task that the caller is able to answer."""

    agent: AgentSpec
    agent_id: str
    age: int


def open_questions(memory: ConversationMemory, snapshot: Snapshot, request: HubRequest) -> list[OpenQuestion]:
    """Return them newest first, less those whose agent has gone, is disabled or is out of the caller's reach."""
    questions = []
    for task in memory.tasks:
        agent = snapshot.agents.get(task.agent_id) or snapshot.agents.get(task.chosen)
        if not (agent and agent.enabled and request.access.reaches(agent.name)):
            continue
        if task.agent_id == agent.name or agent.pattern not in ("", agent.name):
            questions.append(OpenQuestion(agent, task.agent_id, task.age))
    return questions


def reminders(memory: ConversationMemory, snapshot: Snapshot, request: HubRequest, plan: Plan) -> list[Aside]:
    """Return a notice for each task that the message leaves waiting."""
    if not request.wants_text or request.follows or request.results or request.continues or request.agent == TASK:
        return []
    addressed = {part.agent_id or part.intent.agent for part in plan.parts}
    asides = []
    for question in open_questions(memory, snapshot, request):
        if question.agent_id not in addressed and question.age < REMINDERS:
            names = [question.agent.name]
            text = f"{question.agent_id} is still waiting for your answer to its question."
            asides.append(Aside(text=text, marks=snapshot.logging_of(names).join(snapshot.audience_of(names))))
    return asides


@dataclass(frozen=True)
class AnswerRouter:
    """This routes a message while a question is open."""

    question: OpenQuestion
    classify: Classify
    classifier: Classifier | None
    threads: Executor | None

    @property
    def _asker(self) -> str:
        return self.question.agent.name

    async def intents(self, query: RoutingQuery) -> list[Intent]:
        is_with_asker = bool(query.previous and query.previous.agent == self._asker)
        if self.question.age == 0 or is_with_asker:
            return await self._straight_after(query)
        if self.question.age <= REMINDERS and await off_loop(self.threads, self._is_late_answer, query):
            return [self._answer(inferred=True)]
        return await self.classify(query)

    async def _straight_after(self, query: RoutingQuery) -> list[Intent]:
        """Route a message that follows the question."""
        if _opens_with_yes_or_no(query.text):
            return [self._answer(inferred=self._asker in query.unconfirmed)]
        query = replace(query, previous=PreviousAgent(self._asker, asked=True))
        intents = await self.classify(query)
        if any(intent.agent == self._asker for intent in intents):
            return intents
        if await off_loop(self.threads, self._turns_elsewhere, query, intents):
            return intents
        return [self._answer(inferred=self._asker in query.unconfirmed)]

    def _turns_elsewhere(self, query: RoutingQuery, intents: Sequence[Intent]) -> bool:
        """Return whether the router is sure of another agent, and no answer comes before the new request."""
        first = intents[0]
        is_question = query.text.rstrip().endswith("?")
        if first.confidence < PLAIN or first.passed_over or (first.agent == FALLBACK and not is_question):
            return False
        opening, *rest = _CLAUSE_END.split(query.text[:MAX_CHARS].strip(), maxsplit=1)
        if is_question or not any(rest):
            return True
        # One word, such as "Actually", only leads in, unless what follows it is put as an addition.
        if len(opening.split()) < 2 and not follow_up.leans_on_context(rest[0]):
            return True
        alone = route_locally(replace(query, text=opening), self.classifier).intents[0]
        return alone.agent not in (FALLBACK, self._asker)

    def _is_late_answer(self, query: RoutingQuery) -> bool:
        """Return whether a message that follows a reminder is for the task, and not about the reply in between."""
        if query.previous and query.previous.asked:
            return False
        if gives_thanks(query.text) and yes_or_no(query.text) is not False:
            return False
        if _opens_with_yes_or_no(query.text):
            return self._is_for_nobody_else(query)
        if not self.classifier or follow_up.leans_on_context(query.text[:MAX_CHARS]) or "?" in query.text:
            return False
        # A bare value, such as a day, is like no agent's examples.
        return self.classifier.guess(query.text).score < follow_up.CLEAR and self._is_for_nobody_else(query)

    def _is_for_nobody_else(self, query: RoutingQuery) -> bool:
        alone = route_locally(replace(query, previous=None), self.classifier).intents[0]
        return alone.agent in (FALLBACK, self._asker) or alone.confidence < PLAIN

    def _answer(self, *, inferred: bool = False) -> Intent:
        reason = f"{self._asker} is waiting for an answer, and the message does not plainly turn elsewhere."
        return Intent(self._asker, follow_up.SURE, Stage.FOLLOW_UP, reason, inferred=inferred)


def _opens_with_yes_or_no(text: str) -> bool:
    """Return whether it opens with a yes, or with a no that stands alone, unlike that of "No printer works"."""
    opening = _CLAUSE_END.split(text[:MAX_CHARS].strip(), maxsplit=1)[0]
    first_words = opening.split()[:2]
    if yes_or_no(opening) is not None:
        return True
    return any(yes_or_no(" ".join(first_words[:count])) for count in (1, 2))
