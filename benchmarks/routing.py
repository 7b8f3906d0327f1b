"""Routing accuracy and speed beside semantic-router: the same encoder, examples and messages, in one run.

    .venv/bin/python -m benchmarks.routing DATA --peer-python PATH

benchmarks/README.md describes the data folder and the peer's environment. No LLM is called.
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
from unittest.mock import patch

from django.conf import settings
from django.utils import timezone

from benchmarks import scratch  # noqa: F401  # isort: skip
from agents.models import AgentConfig
from hubsite.boot import setup
from routing.classify import cascade
from routing.classify.encoder import Encoder
from routing.classify.examples import Example, Source, examples_of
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
TURN = 100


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
        # What needs no LLM is counted with the first stage as careful as it is beside a router model.
        with patch.object(cascade, "DECIDES_UNAIDED", cascade.DECIDES):
            careful = metrics.measure(self.predict(test), settings.HUB_ROUTER_THRESHOLD)
        report |= {name: careful[name] for name in ("local_share", "local_precision")}
        shares = {name: round(100 * value, 1) for name, value in report.items() if isinstance(value, float) and value}
        return shares | {"mean_ms": round(report["latency_ms"]["mean"], 2), "retrain_seconds": self.retrain_seconds}

    def offered(self, traffic: list[LabelledMessage]) -> list[LabelledMessage]:
        """What the review inbox lists after this traffic, in its order."""
        for name in self.agents:  # the inbox takes an agent that is not stored for one that was deleted
            AgentConfig.objects.get_or_create(name=name, defaults={"kind": "llm"})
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


def beside_peer(python: str, hub: Hub, training: Path, test: list[LabelledMessage]) -> dict[str, Any]:
    """The two take turns, a few messages at a time, so that a noisy machine slows both alike."""
    command = [python, "-m", "benchmarks.semantic_router_peer", settings.HUB_ENCODER, str(training)]
    picks = []
    peer_ms = hub_ms = 0.0
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:
        assert peer.stdin
        assert peer.stdout
        for start in range(0, len(test), TURN):
            rows = test[start : start + TURN]
            print(json.dumps([row.text for row in rows]), file=peer.stdin, flush=True)
            answer = json.loads(peer.stdout.readline())
            picks += answer["picks"]
            peer_ms += answer["ms"]
            hub_ms += sum(each.ms for each in hub.predict(rows))
    right = sum((pick,) == row.labels for pick, row in zip(picks, test, strict=True))
    return {
        "semantic-router": {"accuracy": round(100 * right / len(test), 1), "mean_ms": round(peer_ms / len(test), 2)},
        "time_ratio": round(hub_ms / peer_ms, 2),
    }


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
        figures = hub.score(test)
        figures["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        result: dict[str, Any] = {"train": names[0], "test": names[1], "hub": figures}
        if args.peer_python:
            result |= beside_peer(args.peer_python, hub, paths[0], test)
        if names[0].startswith("sofmattress"):
            result["hub after random review"] = after_review(training, test, encoder, from_inbox=False)
            result["hub after inbox review"] = after_review(training, test, encoder, from_inbox=True)
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
