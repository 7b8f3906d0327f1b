"""Routing accuracy and speed beside semantic-router: the same encoder, examples and messages, in one run.

    .venv/bin/python -m benchmarks.routing DATA --peer-python PATH

docs/benchmarks.md describes the data folder and the peer's environment. No LLM is called.
"""

import argparse
import asyncio
import json
import os
import random
import resource
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import django

os.environ.update(DJANGO_SETTINGS_MODULE="hubsite.settings", HUB_ROUTER_MODEL="none", PYTHON_DOTENV_DISABLED="1")
os.environ["HUB_DATA_DIR"] = (_scratch := tempfile.TemporaryDirectory()).name
django.setup()

from django.conf import settings  # noqa: E402

from hubsite import setup  # noqa: E402
from routing.classify.encoder import Encoder  # noqa: E402
from routing.classify.examples import Example, Source, examples_of  # noqa: E402
from routing.classify.trainer import train  # noqa: E402
from routing.learning import evaluation, labelled, metrics  # noqa: E402
from routing.learning.labelled import Row  # noqa: E402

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


def score(training: list[Row], test: list[Row], encoder: Encoder, reviewed: list[Row]) -> dict[str, Any]:
    agents = evaluation.agents_from(training)
    examples = examples_of(agents.values(), [Example(row.text, row.labels[0], Source.REVIEW) for row in reviewed])
    train(examples, encoder, keep=True)
    started = time.perf_counter()
    model = train(examples, encoder)
    retrain_seconds = time.perf_counter() - started

    async def predict() -> list[evaluation.Prediction]:
        return [each async for each in evaluation.predict(test, agents, model)]

    report = metrics.measure(asyncio.run(predict()), settings.HUB_ROUTER_THRESHOLD)
    shares = {name: round(100 * value, 1) for name, value in report.items() if isinstance(value, float) and value}
    return shares | {"mean_ms": round(report["latency_ms"]["mean"], 2), "retrain_seconds": round(retrain_seconds, 1)}


def after_review(training: list[Row], test: list[Row], encoder: Encoder) -> dict[str, Any]:
    """Staff label a random part of the traffic, and the rest is scored."""
    runs = []
    for seed in range(DRAWS):
        shuffled = random.Random(seed).sample(test, len(test))
        runs.append(score(training, shuffled[REVIEWED:], encoder, shuffled[:REVIEWED]))
    names = ("accuracy", "out_of_scope_recall", "calibration_error", "local_share", "local_precision")
    means = {name: round(statistics.mean(run[name] for run in runs), 1) for name in names}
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
        result: dict[str, Any] = {"train": names[0], "test": names[1], "hub": score(training, test, encoder, [])}
        result["hub"]["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        if names[0].startswith("sofmattress"):
            result["hub after review"] = after_review(training, test, encoder)
        if args.peer_python:
            result["semantic-router"] = peer(args.peer_python, *paths)
            result["time_ratio"] = round(result["hub"]["mean_ms"] / result["semantic-router"]["mean_ms"], 2)
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
