import argparse
import json
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from agents.support import resources
from agents.support.text import unknown
from hubsite.management.base import HubCommand, reading
from hubsite.management.columns import LABELLED_FILE, add_column_options, chosen_columns
from hubsite.management.report import print_evaluation
from routing.classify import encoder, router_model, trainer
from routing.classify.examples import examples_of
from routing.classify.local import fit
from routing.config.snapshot import Snapshot
from routing.learning import evaluation, labelled, metrics
from routing.learning.evaluation import Prediction


class Command(HubCommand):
    help = "Score the router on a file of labelled messages."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("test", type=Path, metavar="TEST", help=LABELLED_FILE)
        parser.add_argument(
            "--train", type=Path, metavar="FILE", help="its labels are the agents, instead of this hub's"
        )
        parser.add_argument("--json", dest="as_json", action="store_true")
        parser.add_argument("--predictions", type=Path, metavar="OUT", help="write one JSON line for each message")
        parser.add_argument(
            "--min-accuracy", type=_parse_share, metavar="X", help="exit with 1 under this: 0.9, 90 or 90%%"
        )
        add_column_options(parser)

    def handle(self, *, test: Path, train: Path | None, predictions: Path | None, **options: Any) -> None:
        columns = chosen_columns(options)
        agents = {}
        if train:
            with reading(train):
                agents = evaluation.agents_from(labelled.respell(labelled.read(train, columns)))
        with reading(test):
            rows = labelled.read(test, columns, agents.keys if train else self.agent_names)
        if predictions:
            _check_writable(predictions, inputs=[test, train])
        acting: frozenset[str] = frozenset()
        if train:
            loaded, _ = encoder.load(settings.HUB_ENCODER)
            examples = examples_of(agents.values())
            with Console(stderr=True).status("Training"):
                model = fit(examples, loaded) if examples else None
        else:
            self.prepare_committee()
            snapshot = Snapshot.load()
            agents = dict(snapshot.choices)
            acting = snapshot.acting
            loaded, _ = encoder.load(settings.HUB_ENCODER)
            model = trainer.train(snapshot.examples, loaded, keep=True)

        rows = labelled.respell(rows, agents)
        unknown_labels = {}
        for row in reversed(rows):  # backwards, so that each label ends up with its first line
            for label in row.labels:
                if label not in agents:
                    unknown_labels[label] = row.line
        for label, line in reversed(unknown_labels.items()):
            self.note(f"{test}: line {line}: {unknown('routed agent', label, agents)}; its messages count as misses")
        if router_model.is_on():
            self.note(f"Unsure messages go to {router_model.name()}. HUB_ROUTER_MODEL=none leaves it out.")
        results = resources.run(_with_progress(evaluation.predict(rows, agents, model, acting), len(rows)))

        if predictions:
            predictions.write_text("".join(f"{json.dumps(each.as_dict())}\n" for each in results))
        self._report(metrics.measure(results, settings.HUB_ROUTER_THRESHOLD), **options)

    def _report(self, report: dict[str, Any], *, as_json: bool, min_accuracy: float | None, **options: Any) -> None:
        if as_json:
            self.stdout.write(json.dumps(report, indent=2))
        else:
            print_evaluation(report, settings.HUB_ROUTER_THRESHOLD)
        if min_accuracy and report["accuracy"] < min_accuracy:
            raise CommandError(f"accuracy is {report['accuracy']:.2%}, under the minimum of {min_accuracy:.2%}")


async def _with_progress(predictions: AsyncIterator[Prediction], total: int) -> list[Prediction]:
    results = []
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as progress:
        task = progress.add_task("Routing", total=total)
        async for prediction in predictions:
            results.append(prediction)
            progress.advance(task)
    return results


def _parse_share(text: str) -> float:
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise argparse.ArgumentTypeError(f'"{text}" is not a share, such as 0.9, 90 or 90%')
    if number > 1 or text.endswith("%"):
        return number / 100
    return number


def _check_writable(path: Path, inputs: list[Path | None]) -> None:
    if any(other and other.resolve() == path.resolve() for other in inputs):
        raise CommandError(f"--predictions: {path} is also an input, and would be overwritten")
    try:
        path.open("a").close()
    except OSError as error:
        raise CommandError(f"--predictions: {path}: {error.strerror}") from None
