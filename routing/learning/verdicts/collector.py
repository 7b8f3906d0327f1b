"""The collector gathers verdicts: those that requests needed, and a sample on what the local model was sure of."""

import asyncio
import random

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from agents.base import FALLBACK, THE_HUB
from agents.errors import AgentError, Refusal
from agents.support import database, quoting, telemetry
from agents.usage import Usage
from routing.access.rights import Access
from routing.breaker.breakers import Breakers
from routing.classify import llm_prompt, router_model
from routing.classify.calibration import log_odds
from routing.classify.examples import digest_of
from routing.classify.follow_up import leans_on_context
from routing.classify.intent import Intent, Stage
from routing.classify.llm_prompt import MalformedAnswer, RouterAnswer
from routing.classify.trainer import Trainer
from routing.classify.words import words
from routing.config.snapshot import Snapshot
from routing.marks import storing
from routing.models import Decision, LearnedExample
from routing.models.learned import LearnedStatus
from routing.models.states import BreakerStatus
from routing.request.draft import DecisionDraft
from routing.spend import ledger
from routing.spend.pricing import Pricing
from routing.stats import rollups
from routing.support.tasks import BackgroundTasks

# A longer message is likely to carry more than its request.
MAX_CHARS = 500
# The router model must be this sure of its verdict.
SURE = 0.75
# A sample beyond these is skipped, so that a slow model leaves no backlog.
SAMPLES_AT_ONCE = 8


class VerdictCollector:
    def __init__(self, trainer: Trainer, breakers: Breakers, pricing: Pricing, background: BackgroundTasks) -> None:
        self._trainer = trainer
        self._breakers = breakers
        self._pricing = pricing
        self._background = background
        self._sampling: set[asyncio.Task[None]] = set()

    def verdict_on(self, draft: DecisionDraft, snapshot: Snapshot) -> LearnedExample | None:
        """Return the verdict that the journal is to write with the decision, if there is one to learn from."""
        call = draft.router_call
        if settings.HUB_LEARN == "off" or len(call.local) != 1 or call.found_parts:
            return None
        if not _may_learn_from(draft, snapshot):
            return None
        verdict = draft.parts[0].intent
        if verdict.stage is not Stage.LLM or verdict.confidence < SURE:
            return None
        return self._row(draft, snapshot, verdict.agent, call.local[0])

    def maybe_sample(self, draft: DecisionDraft, snapshot: Snapshot) -> None:
        """Call this once the decision is written. The caller neither waits nor pays for it."""
        if random.random() >= settings.HUB_LEARN_SAMPLE or len(self._sampling) >= SAMPLES_AT_ONCE:
            return
        if draft.router_call.result or not _may_learn_from(draft, snapshot):
            return
        is_up = router_model.is_on() and self._breakers.state(router_model.ROUTER).status is BreakerStatus.CLOSED
        if is_up and draft.parts[0].intent.stage is Stage.LOCAL:
            task = self._background.start(self._sample(draft, snapshot))
            self._sampling.add(task)
            task.add_done_callback(self._sampling.discard)

    async def _sample(self, draft: DecisionDraft, snapshot: Snapshot) -> None:
        local = draft.parts[0].intent
        used = Usage()
        answer = await _ask(draft.plan.message, snapshot, used)
        usage = self._pricing.price(router_model.ROUTER, used)
        bill = ledger.Bill(Access(THE_HUB), timezone.now(), {router_model.ROUTER: usage})
        await database.run(ledger.record, [bill])
        if not answer or answer.confidence < SURE:
            await database.run(rollups.count_sample, usage, None)
            return
        agreed = answer.agent == local.agent and not answer.has_several_requests
        await database.run(rollups.count_sample, usage, agreed)
        may_keep = answer.agent in snapshot.learnable
        if settings.HUB_LEARN != "off" and not answer.has_several_requests and may_keep:
            await database.run(_store_unless_withdrawn, self._row(draft, snapshot, answer.agent, local))

    def _row(self, draft: DecisionDraft, snapshot: Snapshot, agent: str, local: Intent) -> LearnedExample:
        """Make the row for a verdict. `local` is what the local stages had chosen."""
        model = self._trainer.model
        drift = model.calibration.drift if model else 0
        text = " ".join(draft.plan.message.split())
        row = LearnedExample(
            decision=draft.id,
            created=timezone.now(),
            owner=draft.request.access.caller.id,
            text=text,
            digest=digest_of(text),
            agent=agent,
            roster=snapshot.roster,
            status=LearnedStatus.HELD if settings.HUB_LEARN == "review" else LearnedStatus.WAITING,
        )
        if local.agent != FALLBACK:
            row.log_odds = log_odds(local.confidence) - drift
            row.agreed = local.agent == agent
        return row


def _may_learn_from(draft: DecisionDraft, snapshot: Snapshot) -> bool:
    request, previous = draft.request, draft.plan.previous
    if not storing.may_learn_from(draft.marks) or request.access.caller.kind == "visitor" or request.retry_of:
        return False
    if request.files or request.continues:  # its text is not all that it says
        return False
    # It may go on from what was said in private, whoever it was routed to.
    if previous and previous.agent in snapshot.private:
        return False
    # A choice among a few agents says nothing about the others.
    if len(snapshot.routable_for(request.access)) < len(snapshot.routable):
        return False
    if draft.meant_for & snapshot.disabled:  # where it went is not where it belongs
        return False
    if len(draft.parts) != 1 or not _is_one_typed_request(draft.plan.message):
        return False
    return not (draft.plan.has_history or previous) or _changes_subject(draft)


def _is_one_typed_request(message: str) -> bool:
    """Return whether the message is one short line, with nothing quoted or pasted in it."""
    if len(message) > MAX_CHARS or "\n" in message.strip() or not words(message):
        return False
    return quoting.passages(message)[0].masked == message


def _changes_subject(draft: DecisionDraft) -> bool:
    """Return whether a message in mid-conversation plainly owes nothing to what came before."""
    intent, previous = draft.parts[0].intent, draft.plan.previous
    if not previous or intent.inferred or leans_on_context(draft.plan.message):
        return False
    return intent.agent not in (FALLBACK, previous.agent)


async def _ask(message: str, snapshot: Snapshot, usage: Usage) -> RouterAnswer | None:
    """Ask the router model. A failure is left to the requests that need the model to find."""
    with telemetry.step("classify sample") as step:
        try:
            async with asyncio.timeout(settings.HUB_ROUTER_TIMEOUT):
                question = llm_prompt.transcript(message, snapshot.choices, (), hint="")
                return await router_model.ask(question, snapshot.choices, usage)
        except (TimeoutError, AgentError, Refusal, MalformedAnswer) as error:
            step.fail(type(error).__name__)
            return None


@transaction.atomic
def _store_unless_withdrawn(row: LearnedExample) -> None:
    if Decision.objects.select_for_update().filter(pk=row.decision).exclude(good=False).values_list("pk").first():
        row.save(force_insert=True)
