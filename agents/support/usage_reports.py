"""Reads the usage that a provider or a remote agent reports, and guesses it where there is no report."""

import math
from typing import Any

from agents.usage import CallUsage, as_cost, as_tokens

BYTES_PER_TOKEN = 4

_INPUT = ("prompt_tokens", "input_tokens", "inputTokens", "promptTokenCount")
_OUTPUT = ("completion_tokens", "output_tokens", "outputTokens", "candidatesTokenCount")


def take_report(usage: CallUsage, report: Any) -> None:
    """Reports are running totals, and a later one may leave out what an earlier one had."""
    if not isinstance(report, dict):
        return
    usage.input_tokens = _tokens(report, _INPUT) or usage.input_tokens
    usage.output_tokens = _tokens(report, _OUTPUT) or usage.output_tokens
    cost = _cost(report)
    if cost or usage.cost is None:
        usage.cost = cost


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def _tokens(report: dict[str, Any], names: tuple[str, ...]) -> int:
    given = next(filter(None, map(report.get, names)), 0)
    return as_tokens(given)


def _cost(report: dict[str, Any]) -> float | None:
    """On the user's own provider key, OpenRouter's `cost` is only its fee."""
    given = report.get("cost")
    if isinstance(given, dict):
        given = given.get("total_cost")
    cost = as_cost(given)
    if report.get("is_byok") is True:
        details = report.get("cost_details")
        if isinstance(details, dict):
            cost += as_cost(details.get("upstream_inference_cost"))
        return cost or None
    is_free = given == 0 and given is not False
    return cost if cost or is_free else None
