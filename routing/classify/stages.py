"""The stages that need no LLM: keywords, the local model, splitting and follow-ups."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from agents.support import telemetry
from agents.support.quoting import Passage
from routing.classify import first_stage, follow_up, keywords, split
from routing.classify.caution import switches_unsurely
from routing.classify.classifier import MAX_CHARS, Classifier, Guess
from routing.classify.cuts import Cuts
from routing.classify.intent import Intent, RoutingQuery, Stage
from routing.classify.judge import ClauseJudge, Guesses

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


def route_locally(query: RoutingQuery, model: Classifier[Any] | None) -> LocalResult:
    """This blocks for milliseconds."""
    stages = LocalStages(query, model)
    return stages.run_quick() or stages.run_rest()


def readings_of(query: RoutingQuery) -> list[str]:
    """What the model may be asked about, to route a message whole."""
    text, passages = query.text, query.passages
    if passages[0].masked == text:
        return [text]
    own = [passage.words for passage in passages]
    return [*own, text] if len(text) <= MAX_CHARS else own


class LocalStages:
    """Takes one message through the stages. Making one matches the keywords."""

    def __init__(self, query: RoutingQuery, model: Classifier[Any] | None) -> None:
        self.query = query
        self.model = model
        self._guesses = Guesses(model, query.effort) if model else None
        self._harmless = {name: agent for name, agent in query.agents.items() if name not in query.acting}
        self._passage = query.passages[0]
        self._keyword_intent: Intent | None = None
        if any(agent.keywords for agent in query.agents.values()):
            with telemetry.leaf("classify keyword"):
                self._passage, self._keyword_intent = self._by_keyword(query.passages)
        self.cuts = Cuts(self._passage.masked)

    def run_quick(self) -> LocalResult | None:
        """What a keyword or the model's first stage can decide. It never asks the finer model."""
        if self._keyword_intent:
            return None if self.cuts.count else self._conclude(self._passage, self._keyword_intent, None)
        is_plain = self._passage.masked == self.query.text
        if not (is_plain and self._guesses and self.model and self.model.first_stage) or self.model.is_wary:
            return None
        quick = self.model.first_stage
        with telemetry.leaf("classify local", {"hub.classifier": quick.name}):
            guess = self._guesses.rough(self.query.text)
            if not first_stage.can_stand(guess, self.query, quick) or self._may_hold_two():
                return None
            among = self._among(self._passage)
            intent = quick.intent(guess, among)
        # What `can_stand` is no follow-up, change of agent or blind spot, so there is nothing left to weigh.
        return LocalResult([intent], self._passage, among, intent.confidence)

    def run_rest(self) -> LocalResult:
        """For a message that `run_quick` has left undecided."""
        passage, intent, guess = self._passage, self._keyword_intent, None
        if not intent and self.model:
            with telemetry.leaf("classify local", {"hub.classifier": self.model.name}):
                passage, intent, guess = self._by_model(self.query.passages)
        intent = intent or Intent(FALLBACK, 0.0, Stage.KEYWORD, "No keyword matched, and no agent has examples.")
        return self._conclude(passage, intent, guess)

    def _may_hold_two(self) -> bool:
        return bool(self.cuts.count) and not split.is_ruled_out(self.cuts, self._judge(self._passage))

    def _conclude(self, passage: Passage, intent: Intent, guess: Guess | None) -> LocalResult:
        result = self._split_or_follow_up(passage, intent, guess)
        first, previous = result.intents[0], self.query.previous
        may_act = first.agent in self.query.acting and first.stage is not Stage.KEYWORD
        if not (previous and previous.agent in result.among and may_act and switches_unsurely(self.query, first)):
            return result
        reason = f"The message may be about {previous.agent}'s last reply, and {first.agent} can act."
        stays = replace(first, agent=previous.agent, stage=Stage.FOLLOW_UP, reason=reason, overruled=first.agent)
        return replace(result, intents=[replace(stays, confidence=UNDECIDED), *result.intents[1:]], certainty=0)

    def _split_or_follow_up(self, passage: Passage, intent: Intent, guess: Guess | None) -> LocalResult:
        among = self._among(passage)
        clauses = self._split(passage, intent, guess)
        if len(clauses) > 1:
            certainty = min(self._certainty(clause.intent, clause.guess) for clause in clauses)
            return LocalResult(split.shares(self.query, passage, clauses), passage, among, certainty)

        intent = clauses[0].intent
        if guess and (kept := self._follow_up(intent, guess, among)):
            return LocalResult([kept], passage, among, 0)
        if guess and self._is_out_of_scope(intent, guess):
            reason = "It is like the messages that the router model has found no agent for."
            intent = replace(intent, confidence=guess.out_of_scope, passed_over="", reason=reason)
            return LocalResult([intent], passage, among, intent.confidence)
        return LocalResult([intent], passage, among, self._certainty(intent, guess))

    def _split(self, passage: Passage, intent: Intent, guess: Guess | None) -> list[split.RoutedClause]:
        whole = split.RoutedClause(0, len(passage.masked), intent, guess)
        cuts = self.cuts if passage is self._passage else Cuts(passage.masked)
        if not cuts.count:
            return [whole]
        with telemetry.leaf("classify split"):
            return split.split(cuts, whole, self._judge(passage))

    def _judge(self, passage: Passage) -> ClauseJudge:
        return ClauseJudge(self._guesses, self._among(passage))

    def _guess(self, words: str) -> Guess:
        assert self._guesses
        return self._guesses.fine(words)

    def _among(self, passage: Passage) -> Mapping[str, AgentSpec]:
        """Only the user's own words may pick an agent that can act."""
        return self.query.agents if passage.own and passage.words else self._harmless

    def _by_keyword(self, passages: list[Passage]) -> tuple[Passage, Intent | None]:
        for passage in passages:
            if intent := keywords.match(passage.words, self._among(passage).values()):
                return passage, intent
        if passages[0].masked == self.query.text:
            return passages[0], None
        return passages[0], keywords.match(self.query.text, self._harmless.values())

    def _by_model(self, passages: list[Passage]) -> tuple[Passage, Intent, Guess]:
        assert self.model
        text, first = self.query.text, passages[0]
        if first.masked == text:
            guess = self._past_greeting(self._guess(text))
            return first, self.model.intent(guess, self._among(first)), guess

        options = [(passage, self._among(passage), self._guess(passage.words)) for passage in passages]
        own = options[0][2]
        if len(text) <= MAX_CHARS and (own.agent == FALLBACK or own.confidence < CLEAR):
            # `What does "ephemeral" mean?` needs its quotation, which may also confirm what the own words suggest.
            backed = {name: agent for name, agent in self._among(first).items() if name == own.agent}
            options.append((first, self._harmless | backed, self._guess(text)))
        judged = [(passage, self.model.intent(guess, among), guess) for passage, among, guess in options]
        passage, intent, guess = max(judged, key=lambda each: (each[1].agent != FALLBACK, each[1].confidence))
        return passage, replace(intent, subject=guess.text), guess

    def _past_greeting(self, whole: Guess) -> Guess:
        """A greeting is like the fallback's examples, and must not outweigh a clear request after it."""
        opening = _SHORT_OPENING.match(whole.text)
        if not (opening and whole.agent == FALLBACK):
            return whole
        rest = self._guess(whole.text[opening.end() :])
        return rest if rest.agent != FALLBACK and rest.confidence >= CLEAR else whole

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

    def _is_out_of_scope(self, intent: Intent, guess: Guess) -> bool:
        """In mid-conversation, a message that is like no example is more often a follow-up."""
        assert self.model
        if self.query.previous or guess.agent != FALLBACK or guess.out_of_scope < max(CLEAR, intent.confidence):
            return False
        return not self.model.has_blind_spot(guess, self.query.agents)

    def _certainty(self, intent: Intent, guess: Guess | None) -> float:
        if not (guess and self.model):
            return intent.confidence
        if guess.weak or self.model.has_blind_spot(guess, self.query.agents):
            return 0
        if intent.confidence > UNDECIDED and first_stage.lacks_second_opinion(guess, self.model):
            return UNDECIDED
        return intent.confidence
