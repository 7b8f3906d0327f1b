"""The local stages need no LLM. They are keywords, the classifier, splitting and follow-ups."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from agents.support import telemetry
from agents.support.quoting import Passage
from routing.classify import follow_up, keywords, split
from routing.classify.caution import switches_unsurely
from routing.classify.classifier import MAX_CHARS, Classifier, Guess
from routing.classify.intent import Intent, RoutingQuery, Stage

# The user's own words decide alone when they are this clear.
CLEAR = 0.9
UNDECIDED = 0.5

_SHORT_OPENING = re.compile(r"(?:\w+ ){0,2}\w+[.!,]+\s+(?=\w)")


@dataclass(frozen=True)
class LocalResult:
    intents: list[Intent]
    # Where the request was found, and the agents that it may choose.
    passage: Passage
    among: Mapping[str, AgentSpec]
    # How far the local stages can vouch for this. Under the threshold, the LLM router is asked.
    certainty: float

    @property
    def agents(self) -> list[str]:
        return [intent.agent for intent in self.intents]


@dataclass(frozen=True)
class _Reading:
    """This is where a message's request was found, and whom it is for if it is only one."""

    passage: Passage
    intent: Intent
    # None unless the classifier was asked.
    guess: Guess | None = None


def route_locally(query: RoutingQuery, classifier: Classifier | None) -> LocalResult:
    """Take one message through the local stages. This blocks, so keep it off the event loop."""
    return _LocalStages(query, classifier).run()


class _LocalStages:
    def __init__(self, query: RoutingQuery, classifier: Classifier | None) -> None:
        self.query = query
        self.classifier = classifier
        self._harmless = {name: agent for name, agent in query.agents.items() if name not in query.acting}
        self._first = query.passages[0]
        # Whether the message has nothing quoted or pasted in it.
        self._is_plain = self._first.masked == query.text
        self._splitters: dict[Passage, split.Splitter] = {}

    def run(self) -> LocalResult:
        reading = self._by_keyword() or self._by_classifier() or self._unmatched()
        clauses = self._split(reading)
        if len(clauses) > 1:
            result = self._several_requests(reading.passage, clauses)
        else:
            result = self._one_request(reading.passage, clauses[0])
        return self._without_unsure_switch(result)

    def _by_keyword(self) -> _Reading | None:
        if not any(agent.keywords for agent in self.query.agents.values()):
            return None
        with telemetry.leaf("classify keyword"):
            for passage in self.query.passages:
                if intent := keywords.match(passage.words, self._among(passage).values()):
                    return _Reading(passage, intent)
            if not self._is_plain and (intent := keywords.match(self.query.text, self._harmless.values())):
                return _Reading(self._first, intent)
        return None

    def _by_classifier(self) -> _Reading | None:
        if not self.classifier:
            return None
        with telemetry.leaf("classify local") as step:
            if self._is_plain:
                passage, guess = self._first, self._guess_plain(self.classifier)
                intent = guess.intent(self._among(passage))
            else:
                passage, intent, guess = self._best_passage(self.classifier)
            step.set({"hub.classifier": guess.source})
        return _Reading(passage, intent, guess)

    def _unmatched(self) -> _Reading:
        return _Reading(
            self._first, Intent(FALLBACK, 0.0, Stage.KEYWORD, "No keyword matched, and no agent has examples.")
        )

    def _guess_plain(self, classifier: Classifier) -> Guess:
        whole = classifier.guess(self.query.text, self._expected_agents())
        # A greeting is like the fallback's examples, and must not outweigh a clear request after it.
        opening = _SHORT_OPENING.match(whole.text)
        if opening and whole.agent == FALLBACK:
            rest = classifier.guess(whole.text[opening.end() :])
            if rest.agent != FALLBACK and rest.confidence >= CLEAR:
                return rest
        return whole

    def _expected_agents(self) -> Collection[str]:
        """Return the agents that would leave nothing more to weigh: no second request, and no change of agent."""
        if self._splitter(self._first).may_hold_two():
            return ()
        if self.query.previous:
            return self.query.agents.keys() & {self.query.previous.agent}
        return self.query.agents

    def _best_passage(self, classifier: Classifier) -> tuple[Passage, Intent, Guess]:
        """Find the request in a message that has quoted or pasted text."""
        text = self.query.text
        options = [(passage, self._among(passage), classifier.guess(passage.words)) for passage in self.query.passages]
        own = options[0][2]
        if len(text) <= MAX_CHARS and (own.agent == FALLBACK or own.confidence < CLEAR):
            # `What does "ephemeral" mean?` needs its quotation, which may also confirm what the own words suggest.
            backed = {name: agent for name, agent in self._among(self._first).items() if name == own.agent}
            options.append((self._first, self._harmless | backed, classifier.guess(text)))
        judged = [(passage, guess.intent(among), guess) for passage, among, guess in options]
        passage, intent, guess = max(judged, key=lambda each: (each[1].agent != FALLBACK, each[1].confidence))
        return passage, replace(intent, subject=guess.text), guess

    def _split(self, reading: _Reading) -> list[split.RoutedClause]:
        whole = split.RoutedClause(0, len(reading.passage.masked), reading.intent, reading.guess)
        splitter = self._splitter(reading.passage)
        if not splitter.cuts:
            return [whole]
        with telemetry.leaf("classify split"):
            return splitter.split(whole)

    def _several_requests(self, passage: Passage, clauses: list[split.RoutedClause]) -> LocalResult:
        certainty = min(self._certainty(clause.intent, clause.guess) for clause in clauses)
        return LocalResult(split.shares(self.query, passage, clauses), passage, self._among(passage), certainty)

    def _one_request(self, passage: Passage, clause: split.RoutedClause) -> LocalResult:
        intent, guess, among = clause.intent, clause.guess, self._among(passage)
        if guess and (kept := self._follow_up(intent, guess, among)):
            return LocalResult([kept], passage, among, 0)
        if guess and self._is_out_of_scope(intent, guess):
            reason = "It is like the messages that the router model has found no agent for."
            intent = replace(intent, confidence=guess.out_of_scope, passed_over="", reason=reason)
            return LocalResult([intent], passage, among, intent.confidence)
        return LocalResult([intent], passage, among, self._certainty(intent, guess))

    def _follow_up(self, intent: Intent, guess: Guess, among: Mapping[str, AgentSpec]) -> Intent | None:
        previous = self.query.previous
        if not previous or previous.agent not in among or previous.agent == intent.agent:
            return None
        with telemetry.leaf("classify follow_up"):
            confidence = follow_up.stays(guess, previous, can_act=previous.agent in self.query.acting)
        if not confidence:
            # It clearly is not for the previous agent, and in mid-conversation it is rarely for nobody.
            if not (intent.passed_over and guess.confidence) or intent.passed_over in self.query.acting:
                return None
            reason = f"The subject has changed from {previous.agent}'s, and this agent is the closest."
            return replace(intent, agent=intent.best, passed_over="", reason=reason)
        reason = f"The conversation is with {previous.agent}, and no other agent clearly fits better."
        overruled = intent.agent if intent.agent != FALLBACK else ""
        return Intent(previous.agent, confidence, Stage.FOLLOW_UP, reason, intent.candidates, overruled=overruled)

    def _without_unsure_switch(self, result: LocalResult) -> LocalResult:
        """Keep a message that may be about the last reply from another agent that can act."""
        first, previous = result.intents[0], self.query.previous
        if not previous or previous.agent not in result.among:
            return result
        may_act = first.agent in self.query.acting and first.stage is not Stage.KEYWORD
        if not (may_act and switches_unsurely(self.query, first)):
            return result
        reason = f"The message may be about {previous.agent}'s last reply, and {first.agent} can act."
        stays = replace(first, agent=previous.agent, stage=Stage.FOLLOW_UP, reason=reason, overruled=first.agent)
        return replace(result, intents=[replace(stays, confidence=UNDECIDED), *result.intents[1:]], certainty=0)

    def _is_out_of_scope(self, intent: Intent, guess: Guess) -> bool:
        if self.query.previous:  # in mid-conversation, a message that is like no example is more often a follow-up
            return False
        if guess.agent != FALLBACK or guess.has_blind_spot(self.query.agents):
            return False
        return guess.out_of_scope >= max(CLEAR, intent.confidence)

    def _certainty(self, intent: Intent, guess: Guess | None) -> float:
        if not guess:
            return intent.confidence
        if guess.weak or guess.has_blind_spot(self.query.agents):
            return 0
        if guess.is_contested:
            return min(intent.confidence, UNDECIDED)
        return intent.confidence

    def _splitter(self, passage: Passage) -> split.Splitter:
        if passage not in self._splitters:
            self._splitters[passage] = split.Splitter(passage.masked, self._among(passage), self.classifier)
        return self._splitters[passage]

    def _among(self, passage: Passage) -> Mapping[str, AgentSpec]:
        """Return the agents that the passage may pick. Only the user's own words may pick one that can act."""
        if passage.own and passage.words:
            return self.query.agents
        return self._harmless
