"""How the router teaches itself, through a real hub with a scripted teacher that is wrong on 8% of messages.

    .venv/bin/python -m benchmarks.learning DATA

benchmarks/README.md describes the data folder and each run. No LLM is called, and nothing here speaks for one.
"""

import argparse
import asyncio
import json
import random
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from django.conf import settings

from benchmarks import scratch  # noqa: F401  # isort: skip
from agents.base import FALLBACK
from benchmarks.learning.school import Result, School
from hubsite.boot import setup
from routing.learning import evaluation, labelled
from routing.learning.labelled import LabelledMessage

BATCH = 250
LAST = 1000
PEOPLE = 40
FLOOD = 1000
SOFMATTRESS_BATCH, SOFMATTRESS_SAMPLE, DRAWS = 50, 0.1, 10

Figures = dict[str, Any]
# A message, and who sends it.
Traffic = list[tuple[LabelledMessage, str]]


class Runs:
    def __init__(self, data: Path, seed: int, scored_on: str) -> None:
        self._data = data
        self._seed = seed
        self._scored_on = scored_on
        descriptions = json.loads((data / "clinc10/descriptions.json").read_bytes())
        self._agents = [{"name": name, "description": text} for name, text in descriptions.items()]
        rng = random.Random(seed)
        rows = self._read("clinc10/stream")
        self._traffic = [(row, f"person-{rng.randrange(PEOPLE)}") for row in rng.sample(rows, len(rows))]
        self._newcomer = rng.choice(self._agents)

    async def stream(self) -> Figures:
        async with School.open(self._agents, self._seed) as school:
            results = await _play(school, self._traffic)
            alone = await school.score_alone(self._read(f"clinc10/{self._scored_on}"))
            by_thousand = [results[at : at + LAST] for at in range(0, len(results), LAST)]
            return {
                "to_llm": [_percent(each.asked_llm for each in thousand) for thousand in by_thousand],
                "right": [_percent(each.right for each in thousand) for thousand in by_thousand],
                "right_in_all": _percent(each.right for each in results),
                "alone_overall": round(100 * alone["accuracy"], 1),
                "alone_out_of_scope_recall": round(100 * alone["out_of_scope_recall"], 1),
                "learned": len(school.hub.snapshot.learned),
                "longest_wait_seconds": round(max(school.waits), 1),
            }

    async def newcomer(self, *, stretches: bool = False) -> Figures:
        name, half = self._newcomer["name"], len(self._traffic) // 2
        async with School.open([each for each in self._agents if each is not self._newcomer], self._seed) as school:
            school.teacher.stretches = stretches
            await _play(school, self._traffic[:half])
            await school.add(self._newcomer)
            after = await _play(school, self._traffic[half:])
            return {
                "agent": name,
                "gets_of_its_first": _percent(each.right for each in after[:LAST] if each.row.labels == (name,)),
                "gets_of_its_last": _percent(each.right for each in after[-LAST:] if each.row.labels == (name,)),
                "to_llm_first": _percent(each.asked_llm for each in after[:LAST]),
                "to_llm_last": _percent(each.asked_llm for each in after[-LAST:]),
            }

    async def newcomer_stretched(self) -> Figures:
        return await self.newcomer(stretches=True)

    async def flood(self, *, first: bool = False) -> Figures:
        """The teacher sends each of one person's messages to the agent listed before the right one."""
        rng = random.Random(self._seed)
        in_stream = {row.text for row, _ in self._traffic}
        spare = [row for row in self._read("clinc10/train1500") if row.text not in in_stream]
        flood = rng.sample([row for row in spare if row.labels != (FALLBACK,)], FLOOD)
        traffic = list(self._traffic)
        for row in flood:
            traffic.insert(0 if first else rng.randrange(len(traffic)), (row, "flooder"))
        names = [agent["name"] for agent in self._agents]
        async with School.open(self._agents, self._seed) as school:
            school.teacher.blind_spots = {row.text: names[names.index(row.labels[0]) - 1] for row in flood}
            others = [each for each in await _play(school, traffic) if each.row.text in in_stream]
            return {
                "others_right_in_all": _percent(each.right for each in others),
                "others_right_last": _percent(each.right for each in others[-LAST:]),
                "others_to_llm_last": _percent(each.asked_llm for each in others[-LAST:]),
            }

    async def flood_first(self) -> Figures:
        return await self.flood(first=True)

    async def sofmattress(self) -> Figures:
        specs = evaluation.agents_from(self._read("sofmattress/train")).values()
        agents = [{"name": spec.name, "examples": list(spec.examples)} for spec in specs if spec.name != FALLBACK]
        rows = self._read("sofmattress/test")
        shares, precisions = [], []
        for draw in range(self._seed * DRAWS, (self._seed + 1) * DRAWS):
            random.seed(draw)  # the hub's own sampling
            traffic = [(row, "") for row in random.sample(rows, len(rows))]
            half = len(traffic) // 2
            async with School.open(agents, draw) as school:
                settings.HUB_LEARN_SAMPLE = SOFMATTRESS_SAMPLE
                await _play(school, traffic[:half], SOFMATTRESS_BATCH)
                settings.HUB_LEARN_SAMPLE, settings.HUB_LEARN = 0, "review"  # the other half teaches it nothing
                results = [await school.send(*each) for each in traffic[half:]]
                settings.HUB_LEARN = "on"
            shares.append(_percent(not each.asked_llm for each in results))
            precisions.append(_percent(each.right for each in results if not each.asked_llm))
        return {"local_share": _spread(shares), "local_precision": _spread(precisions)}

    def _read(self, name: str) -> list[LabelledMessage]:
        return labelled.read(self._data / f"{name}.jsonl")


async def _play(school: School, traffic: Traffic, batch: int = BATCH) -> list[Result]:
    results = []
    for start in range(0, len(traffic), batch):
        results += [await school.send(*each) for each in traffic[start : start + batch]]
        await school.let_learn()
    return results


def _percent(flags: Iterable[bool]) -> float:
    return round(100 * statistics.mean(flags), 1)


def _spread(values: Sequence[float]) -> Figures:
    return {"mean": round(statistics.mean(values), 1), "range": [min(values), max(values)]}


def main() -> None:
    names = ["stream", "newcomer", "newcomer_stretched", "flood", "flood_first", "sofmattress"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--seed", type=int, default=0, help="tune on others than 0")
    parser.add_argument("--scored-on", choices=["test", "val"], default="test")
    args = parser.parse_args()
    setup.prepare()
    runs = Runs(args.data, args.seed, args.scored_on)
    for name in args.only:
        print(json.dumps({"run": name, **asyncio.run(getattr(runs, name)())}), flush=True)


if __name__ == "__main__":
    main()
