"""Whether the encoder suits this hub's examples and traffic. For the dashboard and `doctor`, never for a request."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models.functions import Left

from routing.classify.encoder import Encoder
from routing.classify.examples import Example, Source
from routing.classify.intent import Stage
from routing.classify.readability import Readability
from routing.models import Decision

WARNING_SHARE = 1 / 5
MIN_BAD_EXAMPLES = 5
MIN_BAD_MESSAGES = 10

MAX_EXAMPLES = 500
MAX_MESSAGES = 200
# A log with little text in it must not be searched to its end.
MAX_DECISIONS = 1000
MAX_CHARACTERS = 300


@dataclass(frozen=True)
class PoorFit:
    """It quotes no text, so staff who may not read messages can see it."""

    detail: str
    fix: str


def find_poor_fit(encoder: Encoder, examples: Sequence[Example]) -> PoorFit | None:
    readability = Readability(encoder)
    samples = [
        ("the agents' examples and descriptions", _sample_examples(examples), MIN_BAD_EXAMPLES),
        ("recent messages", _recent_messages(), MIN_BAD_MESSAGES),
    ]
    shares = []
    for subject, texts, minimum in samples:
        bad = sum(readability.reads_badly(text) for text in texts)
        if bad >= minimum and bad / len(texts) >= WARNING_SHARE:
            shares.append(f"{bad / len(texts):.0%} of {subject} ({bad} of {len(texts)} checked)")
    if not shares:
        return None
    detail = f"The encoder is poor at reading {' and '.join(shares)}, so routing is less accurate."
    if readability.is_multilingual:
        return PoorFit(detail, "Set HUB_ENCODER to a model that knows their script, and restart the hub.")
    return PoorFit(detail, "If they are not in English, set HUB_ENCODER=multilingual and restart the hub.")


def _sample_examples(examples: Sequence[Example]) -> list[str]:
    """Return an evenly spread sample of the examples, which are in order of agent."""
    texts = [example.text for example in examples if example.source not in (Source.NAME, Source.LEARNED)]
    count = min(len(texts), MAX_EXAMPLES)
    return [texts[number * len(texts) // count][:MAX_CHARACTERS] for number in range(count)]


def _recent_messages() -> list[str]:
    """Return the newest messages that the router read, and none that was named, refused or written by the hub."""
    newest = Decision.objects.order_by("-created").annotate(start=Left("message", MAX_CHARACTERS))
    messages = []
    for start, stage, follows in newest.values_list("start", "stage", "follows")[:MAX_DECISIONS]:
        if start and stage and stage != Stage.NAMED and not follows:
            messages.append(start)
    return messages[:MAX_MESSAGES]
