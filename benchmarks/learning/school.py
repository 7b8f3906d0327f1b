"""A real hub in this process, with its journal, rounds and retraining, and the scripted teacher as its router model."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from django.conf import settings
from django.core.management import call_command

from agents.base import FALLBACK, Agent, Caller, Turn
from agents.plugins import targets
from agents.support import database, quoting
from benchmarks.learning.teacher import Teacher
from routing.access.permissions import Actor
from routing.access.rights import Access
from routing.config.schema import Config
from routing.config.service import ConfigService
from routing.hub import Hub
from routing.learning import evaluation, metrics
from routing.learning.labelled import LabelledMessage
from routing.learning.verdicts import rounds
from routing.models import LearnedExample
from routing.models.learned import LearnedStatus
from routing.request.request import Door, HubRequest
from routing.support.rate import Rate

NO_LIMIT = Rate(10**6, "minute")
GATHER_SECONDS = rounds.GATHER_SECONDS
DAY = 24 * 60 * 60


@dataclass(frozen=True)
class Result:
    row: LabelledMessage
    asked_llm: bool
    right: bool


class Acknowledger(Agent):
    async def reply(self, turn: Turn) -> AsyncIterator[str]:
        yield "Done."


class School:
    def __init__(self, seed: int) -> None:
        self.hub = Hub()
        self.teacher = Teacher(seed, self._rank)
        # For each batch, the seconds from its last message until what it taught was live.
        self.waits: list[float] = []

    @classmethod
    @asynccontextmanager
    async def open(cls, agents: Sequence[dict[str, Any]], seed: int) -> AsyncIterator["School"]:
        targets["acknowledger"] = Acknowledger
        await database.run(call_command, "flush", interactive=False)
        school = cls(seed)
        async with school.teacher.serving() as url:
            settings.HUB_LLM_BASE_URL, settings.HUB_ROUTER_MODEL = url, "teacher"
            await _configure(agents)
            await school.hub.start(as_server=True)
            try:
                # No round starts within a batch, or the figures would depend on how fast the machine sends one.
                with patch.object(rounds, "GATHER_SECONDS", DAY):
                    yield school
            finally:
                await school.hub.close()

    async def add(self, agent: dict[str, Any]) -> None:
        await _configure([agent])
        await self._caught_up()

    async def send(self, row: LabelledMessage, person: str) -> Result:
        """As an end user of one delegate key, in a conversation of its own."""
        shown_to_teacher = quoting.unquoted(quoting.passages(row.text)[0].masked, " [quoted text] ")
        for text in (row.text, shown_to_teacher, f"{shown_to_teacher} [with pasted text]"):
            self.teacher.labels[text] = row.labels[0]
        access = Access(Caller("app", person, "key", 1), NO_LIMIT, delegate=True)
        draft = await self.hub.handle(HubRequest(access, row.text, Door("api"))).collect()
        assert draft.router_call.result in ("", "answered"), draft.router_call
        agents = tuple(part.intent.agent for part in draft.parts)
        return Result(row, asked_llm=bool(draft.router_call.result), right=agents == row.labels)

    async def let_learn(self) -> None:
        started = time.monotonic()
        with patch.object(rounds, "GATHER_SECONDS", GATHER_SECONDS):
            while await database.run(LearnedExample.objects.filter(status=LearnedStatus.WAITING).exists):
                await asyncio.sleep(0.2)
        await self._caught_up()
        self.waits.append(time.monotonic() - started)

    async def score_alone(self, rows: Sequence[LabelledMessage]) -> dict[str, Any]:
        """The local model, as `agenthub eval` scores it with no router model."""
        settings.HUB_ROUTER_MODEL = "none"
        predictions = evaluation.predict(rows, self.hub.snapshot.routable, self.hub.services.trainer.model)
        return metrics.measure([each async for each in predictions], settings.HUB_ROUTER_THRESHOLD)

    async def _caught_up(self) -> None:
        services = self.hub.services
        await services.config.refresh()
        while not services.trainer.is_trained_on(self.hub.snapshot.examples):
            await asyncio.sleep(0.1)

    def _rank(self, text: str) -> list[str]:
        model = self.hub.services.trainer.model
        assert model
        scores = model.guess(text).scores
        return sorted(scores.keys() - {FALLBACK}, key=lambda agent: -scores[agent])


async def _configure(agents: Sequence[dict[str, Any]]) -> None:
    config = Config.parse({"agents": [{"kind": "python", "target": "acknowledger", **agent} for agent in agents]})
    await database.run(ConfigService(Actor.at_terminal()).apply, config)
