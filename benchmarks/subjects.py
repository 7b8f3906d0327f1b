"""This measures how well "What nobody covers" groups messages by subject, and chooses its two thresholds.

    .venv/bin/python -m benchmarks.subjects DATA

benchmarks/README.md describes the data folder and the figures.
"""

import argparse
import random
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from django.conf import settings

from benchmarks import scratch  # noqa: F401  # isort: skip
from agents.base import FALLBACK
from routing.classify.encoder import Array, Encoder
from routing.learning import labelled, uncovered

DRAWS = 50
SUBJECTS = 6
MESSAGES = 5
STRAYS = 10
THRESHOLDS = [hundredths / 100 for hundredths in range(2, 41)]

# How alike an inbox's messages are, and the subject of each.
Inbox = tuple[Array, list[str]]


def inboxes(path: Path, encoder: Encoder | None) -> list[Inbox]:
    """Draw inboxes of a few subjects. Any out-of-scope messages are strays, each a subject of its own."""
    texts = defaultdict(list)
    for row in labelled.read(path):
        texts[row.labels[0]].append(row.text)
    strays = texts.pop(FALLBACK, [])
    rng = random.Random(0)
    drawn = []
    for _ in range(DRAWS):
        subject_of = {text: text for text in rng.sample(strays, min(STRAYS, len(strays)))}
        for subject in rng.sample(sorted(texts), SUBJECTS):
            subject_of |= dict.fromkeys(rng.sample(texts[subject], MESSAGES), subject)
        drawn.append((uncovered.likeness(list(subject_of), encoder), list(subject_of.values())))
    return drawn


def score(drawn: Sequence[Inbox], threshold: float) -> tuple[float, float]:
    """Return the purity of the rows and the completeness of the subjects, in percent."""
    pure = in_rows = together = in_subjects = 0
    for alike, subjects in drawn:
        rows = [Counter(subjects[at] for at in group) for group in uncovered.groups_of(alike, threshold)]
        for row in rows:
            if row.total() > 1:
                pure += max(row.values())
                in_rows += row.total()
        for subject, size in Counter(subjects).items():
            if size > 1:
                together += max(row[subject] for row in rows)
                in_subjects += size
    return round(100 * pure / max(in_rows, 1), 1), round(100 * together / in_subjects, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    for encoder, in_use in ((Encoder(settings.HUB_ENCODER), uncovered.BY_ENCODER), (None, uncovered.BY_N_GRAMS)):
        tuning = inboxes(data / "clinc10/val.jsonl", encoder)
        balance = {threshold: statistics.harmonic_mean(score(tuning, threshold)) for threshold in THRESHOLDS}
        best = max(balance, key=balance.__getitem__)
        print(f"{'encoder' if encoder else 'n-grams'}: {best} is best on clinc10/val, and {in_use} is in use")
        for name in ("clinc10", "banking77"):
            drawn = inboxes(data / name / "test.jsonl", encoder)
            for threshold in sorted({best, in_use}):
                print(f"  {name}/test at {threshold}: purity and completeness {score(drawn, threshold)}")


if __name__ == "__main__":
    main()
