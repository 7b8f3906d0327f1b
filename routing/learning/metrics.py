"""An evaluation's figures. Shares run from 0 to 1, and are None where no row bears on them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from agents.base import FALLBACK
from routing.classify.intent import Stage
from routing.learning.evaluation import Prediction

BINS = 15
CONFUSED_PAIRS = 10


def measure(predictions: Sequence[Prediction], threshold: float) -> dict[str, Any]:
    singles = [each for each in predictions if len(each.row.labels) == 1]
    in_scope = [each for each in singles if each.row.labels != (FALLBACK,)]
    local = [each for each in predictions if _decided_locally(each, threshold)]
    misses = [each for each in predictions if not each.right]
    confused = Counter((" + ".join(each.row.labels), " + ".join(each.agents)) for each in misses)
    p50, p95 = np.percentile([each.ms for each in predictions], [50, 95])
    return {
        "messages": len(predictions),
        "accuracy": _share(each.right for each in predictions),
        "closed_accuracy": _share(map(_best_is_right, in_scope)),
        "out_of_scope_recall": _share(each.right for each in singles if each.row.labels == (FALLBACK,)),
        "calibration_error": _calibration_error(singles),
        "local_share": len(local) / len(predictions),
        "local_precision": _share(each.right for each in local),
        "switch_accuracy": _share(each.right for each in predictions if each.switches),
        "split_accuracy": _share(each.right for each in predictions if len(each.row.labels) > 1),
        "wrongly_split": _share(len(each.intents) > 1 for each in singles),
        "latency_ms": {"p50": p50, "p95": p95, "mean": np.mean([each.ms for each in predictions])},
        "stages": dict(Counter(each.intents[0].stage.value for each in predictions)),
        "cost_usd": sum(each.usage.cost for each in predictions),
        "unpriced_requests": sum(each.usage.unpriced for each in predictions),
        "agents": _by_agent(predictions),
        "confused": [
            {"label": label, "intent": intent, "count": count}
            for (label, intent), count in confused.most_common(CONFUSED_PAIRS)
        ],
        "misses": [
            {"line": each.row.line, **each.as_dict()}
            for each in sorted(misses, key=lambda each: -each.intents[0].confidence)
        ],
    }


def _share(flags: Iterable[bool]) -> float | None:
    counted = list(flags)
    return _ratio(sum(counted), len(counted))


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None


def _best_is_right(prediction: Prediction) -> bool:
    return prediction.intents[0].best == prediction.row.labels[0]


def _decided_locally(prediction: Prediction, threshold: float) -> bool:
    """Whether a keyword or the local model decided, at this confidence or more."""
    return all(
        intent.stage in (Stage.KEYWORD, Stage.LOCAL) and intent.confidence >= threshold and not intent.passed_over
        for intent in prediction.intents
    )


def _calibration_error(predictions: Sequence[Prediction]) -> float | None:
    """The mean gap between confidence and how often the top agent is right, over equal bins of confidence."""
    gaps: dict[int, float] = defaultdict(float)
    for each in predictions:
        confidence = each.intents[0].confidence
        bin_index = min(int(confidence * BINS), BINS - 1)
        gaps[bin_index] += confidence - _best_is_right(each)
    return _ratio(sum(abs(gap) for gap in gaps.values()), len(predictions))


def _by_agent(predictions: Sequence[Prediction]) -> list[dict[str, Any]]:
    wanted: Counter[str] = Counter()
    chosen: Counter[str] = Counter()
    both: Counter[str] = Counter()
    for prediction in predictions:
        labels = set(prediction.row.labels)
        agents = set(prediction.agents)
        wanted.update(labels)
        chosen.update(agents)
        both.update(labels & agents)
    return [
        {
            "agent": agent,
            "messages": wanted[agent],
            "recall": _ratio(both[agent], wanted[agent]),
            "precision": _ratio(both[agent], chosen[agent]),
        }
        for agent in sorted(wanted | chosen)
    ]
