"""Routing accuracy by language, for each encoder named.

    .venv/bin/python -m benchmarks.languages none Xenova/all-MiniLM-L6-v2 multilingual

benchmarks/README.md describes the data, which is model-written and model-labelled. No LLM is called.
"""

import argparse
import asyncio
import statistics
from pathlib import Path

import yaml

from benchmarks import scratch  # noqa: F401  # isort: skip
from agents.base import FALLBACK
from routing.classify.encoder import Encoder, EncoderError
from routing.classify.examples import examples_of
from routing.classify.local import fit
from routing.learning import evaluation, labelled

DATA = Path(__file__).with_name("languages_data")
LANGUAGES = ["en", "de", "es", "ru", "zh"]
# By name: the languages of the examples, and those of the messages.
RUNS = {language: ([language], [language]) for language in LANGUAGES} | {
    "all in one hub": (LANGUAGES, LANGUAGES),
    "en examples, other messages": (LANGUAGES[:1], LANGUAGES[1:]),
}


def rows(languages: list[str], part: str) -> list[labelled.LabelledMessage]:
    return [
        labelled.LabelledMessage(0, text.strip(), (agent,))
        for language in languages
        for agent, parts in yaml.safe_load((DATA / f"{language}.yaml").read_bytes()).items()
        if part in parts
        for text in parts[part].split("|")
    ]


async def score(
    training: list[labelled.LabelledMessage], test: list[labelled.LabelledMessage], encoder: Encoder | None
) -> str:
    agents = evaluation.agents_from(training)
    model = fit(examples_of(agents.values()), encoder)
    predictions = [each async for each in evaluation.predict(test, agents, model)]
    in_scope = [each for each in predictions if each.row.labels != (FALLBACK,)]
    refused = [each.right for each in predictions if each.row.labels == (FALLBACK,)]
    right = sum(each.right for each in in_scope)
    misrouted = sum(not each.right and each.agents != (FALLBACK,) for each in in_scope)
    return (
        f"right {right}/{len(in_scope)}, wrong agent {misrouted}, out of scope refused {sum(refused)}/{len(refused)}, "
        f"{statistics.median(each.ms for each in predictions):.1f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("encoders", nargs="+", help="values of HUB_ENCODER: a name, a folder, multilingual or none")
    for name in parser.parse_args().encoders:
        try:
            encoder = None if name.lower() == "none" else Encoder(name)
        except EncoderError as error:
            parser.error(str(error))
        print(name)
        for run, (examples, messages) in RUNS.items():
            result = asyncio.run(score(rows(examples, "train"), rows(messages, "test"), encoder))
            print(f"  {run:<28} {result}", flush=True)


if __name__ == "__main__":
    main()
