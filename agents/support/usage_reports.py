"""Reads the usage that a provider or a remote agent reports, and guesses it where there is no report."""

import math
from collections import Counter
from functools import cache
from typing import Any

from agents.usage import CallUsage, as_cost, as_tokens, ticks_as_cost

BYTES_PER_TOKEN = 4

# Where each count may be, the likeliest place first. A name in camelCase is the same name.
_PLACES = {
    "prompt": ("prompt_tokens", "prompt_token_count"),
    "input": ("input_tokens",),
    "output": ("completion_tokens", "output_tokens", "candidates_token_count"),
    "total": ("total_tokens", "total_token_count"),
    "reasoning": (
        "completion_tokens_details.reasoning_tokens",
        "output_tokens_details.reasoning_tokens",
        "output_token_details.reasoning",
        "reasoning_tokens",
    ),
    "cached": (
        "prompt_tokens_details.cached_tokens",
        "input_tokens_details.cached_tokens",
        "input_token_details.cache_read",
        "input_token_details.cache_read_tokens",
        "prompt_cache_hit_tokens",
        "cached_content_token_count",
        "cached_input_tokens",
        "cache_read_tokens",
        "num_cached_tokens",
        "cached_tokens",
    ),
    "written": (
        "prompt_tokens_details.cache_write_tokens",
        "prompt_tokens_details.cache_creation_tokens",
        "prompt_tokens_details.cache_creation_input_tokens",
        "input_tokens_details.cache_write_tokens",
        "input_token_details.cache_creation",
        "input_token_details.cache_write_tokens",
        "cache_write_tokens",
    ),
    # Anthropic and Bedrock leave these two out of `input_tokens`.
    "cached_apart": ("cache_read_input_tokens",),
    "written_apart": ("cache_creation_input_tokens", "cache_write_input_tokens"),
    # Google leaves these out of the output and the prompt.
    "thoughts": ("thoughts_token_count",),
    "tool_prompt": ("tool_use_prompt_token_count",),
}


def take_report(usage: CallUsage, report: Any) -> None:
    """Update `usage` from a report in any wire's shape. Reports are running totals, and a later one may be partial."""
    if not isinstance(report, dict):
        return
    given = _counts_in(report)
    usage.counts.update(given)
    # A prompt that was all cached has no `input_tokens`. Any other 0 stands for a count that is not given.
    if report.get("input_tokens") == 0 and ("cached_apart" in given or "written_apart" in given):
        usage.counts.pop("input", None)
    _add_up(usage, Counter(usage.counts))
    cost = _cost(report)
    if cost or usage.cost is None:
        usage.cost = cost


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def _counts_in(report: dict[str, Any]) -> dict[str, int]:
    """Return the counts above 0 that a report has, by their names in `_PLACES`."""
    counts = {}
    for name, places in _PLACES.items():
        for place in places:
            value = _value_at(report, place)
            count = as_tokens(value) if value else 0
            if count:
                counts[name] = count
                break
    return counts


def _value_at(report: dict[str, Any], place: str) -> Any:
    value: Any = report
    for name in place.split("."):
        if not isinstance(value, dict):
            return None
        value = value.get(name) or value.get(_camel_case(name))
    return value


@cache
def _camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def _add_up(usage: CallUsage, counts: Counter[str]) -> None:
    """Set the tokens so that the input has all that was cached, and the output all the reasoning, once each."""
    cached = counts["cached"] or counts["cached_apart"]
    written = counts["written"] or counts["written_apart"]
    input_tokens = (counts["prompt"] or counts["input"]) + counts["tool_prompt"]
    if _is_cache_apart(counts, input_tokens, cached, written):
        input_tokens += cached + written

    output_tokens = counts["output"]
    total = counts["total"]
    if total and input_tokens:
        output_tokens = max(output_tokens, total - input_tokens)
    else:
        output_tokens += counts["thoughts"]
        if counts["reasoning"] > output_tokens:  # so it cannot be a part of it
            output_tokens += counts["reasoning"]
        if output_tokens:
            input_tokens = max(input_tokens, total - output_tokens)

    usage.input_tokens = input_tokens
    usage.output_tokens = output_tokens
    usage.cached_tokens = min(cached, input_tokens)
    usage.cache_write_tokens = min(written, input_tokens - usage.cached_tokens)


def _is_cache_apart(counts: Counter[str], input_tokens: int, cached: int, written: int) -> bool:
    """Return whether the reported input leaves out the cache's tokens. Gateways mix one wire's names with another's."""
    unexplained = counts["total"] - input_tokens - counts["output"]
    reasoning = counts["reasoning"] or counts["thoughts"]
    if unexplained == cached + written and unexplained != reasoning:
        return True
    if not (counts["cached_apart"] or counts["written_apart"]):
        return False
    if max(cached, written) > input_tokens:
        return True
    return not counts["prompt"] and unexplained != 0


def _cost(report: dict[str, Any]) -> float | None:
    """Return the reported cost in USD. On the user's own provider key, OpenRouter's `cost` is only its fee."""
    given = report.get("cost")
    if isinstance(given, dict):
        given = given.get("total_cost")
    cost = as_cost(given) or ticks_as_cost(report.get("cost_in_usd_ticks"))
    if report.get("is_byok") is True:
        details = report.get("cost_details")
        if isinstance(details, dict):
            cost += as_cost(details.get("upstream_inference_cost"))
        return cost or None
    is_free = given == 0 and given is not False
    return cost if cost or is_free else None
