"""Routing accuracy and speed beside semantic-router: the same encoder, examples and messages, in one run.

    .venv/bin/python -m benchmarks.routing DATA --peer-python PATH

docs/benchmarks.md describes the data folder and the peer's environment. No LLM is called.
"""

import argparse
import asyncio
import json
import random
import resource
import statistics
import subprocess
import time
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.conf import settings
from django.utils import timezone

from benchmarks import scratch  # noqa: F401  # isort: skip
from hubsite.boot import setup
from routing.classify.encoder import Encoder
from routing.classify.examples import Example, Source, examples_of
from routing.classify.intent import RoutingQuery
from routing.classify.stages import route_locally
from routing.classify.trainer import train
from routing.learning import evaluation, labelled, metrics
from routing.learning.inbox import inbox
from routing.learning.labelled import LabelledMessage
from routing.models import Decision
from routing.models.records import DecisionPart

RUNS = [
    ("clinc10/train1500", "clinc10/test"),  # first, so that the process's peak memory is this one's
    ("clinc10/train30", "clinc10/test"),
    ("clinc10/train150", "clinc10/test"),
    ("clinc10/train30", "clinc10/pairs-test"),
    ("banking77/train10", "banking77/test"),
    ("dialogues/train", "dialogues/test"),
    ("sofmattress/train", "sofmattress/test"),
]
REVIEWED, DRAWS = 200, 10


class Hub:
    def __init__(
        self, training: list[LabelledMessage], encoder: Encoder, reviewed: Sequence[LabelledMessage] = ()
    ) -> None:
        self.agents = evaluation.agents_from(training)
        labels = [Example(row.text, row.labels[0], Source.REVIEW) for row in reviewed]
        examples = examples_of(self.agents.values(), labels)
        train(examples, encoder, keep=True)
        started = time.perf_counter()
        self.model = train(examples, encoder)
        self.retrain_seconds = round(time.perf_counter() - started, 1)

    def predict(self, test: list[LabelledMessage]) -> list[evaluation.Prediction]:
        async def collect() -> list[evaluation.Prediction]:
            return [each async for each in evaluation.predict(test, self.agents, self.model)]

        return asyncio.run(collect())

    def score(self, test: list[LabelledMessage]) -> dict[str, Any]:
        report = metrics.measure(self.predict(test), settings.HUB_ROUTER_THRESHOLD)
        shares = {name: round(100 * value, 1) for name, value in report.items() if isinstance(value, float) and value}
        return shares | {"mean_ms": round(report["latency_ms"]["mean"], 2), "retrain_seconds": self.retrain_seconds}

    def in_thread_ms(self, test: list[LabelledMessage]) -> float:
        """As the peer is timed: with no hop to the classify thread, and no conversation."""
        started = time.perf_counter()
        for row in test:
            route_locally(RoutingQuery(row.text, self.agents), self.model)
        return round((time.perf_counter() - started) * 1000 / len(test), 2)

    def offered(self, traffic: list[LabelledMessage]) -> list[LabelledMessage]:
        """What the review inbox lists after this traffic, in its order."""
        rows = {uuid.UUID(int=number): row for number, row in enumerate(traffic)}
        for pk, each in zip(rows, self.predict(traffic), strict=True):
            stage, parts = each.intents[0].stage, [DecisionPart(**intent.for_staff()) for intent in each.intents]
            Decision.objects.create(pk=pk, created=timezone.now(), message=each.row.text, stage=stage, parts=parts)
        listed = dict.fromkeys(item.decision.pk for item in inbox())
        Decision.objects.all().delete()
        return [rows[pk] for pk in listed]


def after_review(
    training: list[LabelledMessage], test: list[LabelledMessage], encoder: Encoder, *, from_inbox: bool
) -> dict[str, Any]:
    """Staff label part of the traffic, at random or from the top of the inbox, and the rest is scored."""
    untaught, runs = Hub(training, encoder), []
    for seed in range(DRAWS):
        traffic = random.Random(seed).sample(test, len(test))
        reviewed = (untaught.offered(traffic) if from_inbox else traffic)[:REVIEWED]
        rest = [row for row in traffic if row not in reviewed]
        before = {"reviewed": len(reviewed), "accuracy_before": untaught.score(rest)["accuracy"]}
        runs.append(before | Hub(training, encoder, reviewed).score(rest))
    names = [*before, "accuracy", "out_of_scope_recall", "calibration_error", "local_share", "local_precision"]
    means = {name: round(statistics.mean(run.get(name, 0) for run in runs), 1) for name in names}
    return means | {"accuracy_range": [bound(run["accuracy"] for run in runs) for bound in (min, max)]}


def peer(python: str, training: Path, test: Path) -> dict[str, Any]:
    command = [python, "-m", "benchmarks.semantic_router_peer", settings.HUB_ENCODER, str(training), str(test)]
    result: dict[str, Any] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", help="a Python that has semantic-router; without it the hub runs alone")
    parser.add_argument("--only", default="", help="only the runs whose training file's name contains this")
    args = parser.parse_args()
    setup.prepare()
    encoder = Encoder(settings.HUB_ENCODER)

    for names in [run for run in RUNS if args.only in f"{run[0]}.jsonl"]:
        paths = [args.data / f"{name}.jsonl" for name in names]
        training, test = map(labelled.read, paths)
        hub = Hub(training, encoder)
        figures = hub.score(test) | {"in_thread_ms": hub.in_thread_ms(test)}
        figures["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        result: dict[str, Any] = {"train": names[0], "test": names[1], "hub": figures}
        if args.peer_python:
            result["semantic-router"] = theirs = peer(args.peer_python, *paths)
            result["time_ratio"] = round(figures["mean_ms"] / theirs["mean_ms"], 2)
            result["in_thread_ratio"] = round(figures["in_thread_ms"] / theirs["mean_ms"], 2)
        if names[0].startswith("sofmattress"):
            result["hub after random review"] = after_review(training, test, encoder, from_inbox=False)
            result["hub after inbox review"] = after_review(training, test, encoder, from_inbox=True)
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
