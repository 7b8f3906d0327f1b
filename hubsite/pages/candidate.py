"""An agent's page shows its candidate, how that compares, and the buttons that act on it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from django import forms
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from agents.config.spec import AgentSpec
from agents.models import AgentConfig
from agents.support.text import storable
from hubsite.auth.staff import staff_only
from hubsite.http.hub_bridge import refreshed_hub
from hubsite.templatetags.hub import duration
from routing.access.permissions import Actor
from routing.config import candidates
from routing.config.schema import ConfigError
from routing.config.service import find_agent
from routing.errors import Conflict, Invalid, UnknownAgent
from routing.rollout import actions, intervals
from routing.rollout.comparison import compare
from routing.rollout.intervals import Estimate
from routing.rollout.judging import is_clearly_higher
from routing.rollout.tally import Proportion, Tally
from routing.support.amounts import in_dollars

# With fewer conversations on either side, that no difference shows says little.
ENOUGH_CONVERSATIONS = 30


@dataclass(frozen=True)
class Figure:
    value: str = "\N{EN DASH}"
    interval: str = ""
    basis: str = ""


@dataclass(frozen=True)
class Measure:
    name: str
    current: Figure
    candidate: Figure
    finding: str
    tone: str


def describe_candidate(agent: AgentConfig) -> dict[str, Any]:
    """Return what `hub/candidate.html` shows of an agent that has a candidate."""
    spec, comparison = agent.spec(), compare(agent)
    assert spec.candidate
    counts = [len(comparison.candidate.conversations), len(comparison.current.conversations)]
    return {
        "shown": candidates.fingerprint(spec),
        "percent": f"{spec.candidate.share * 100:g}",
        "share": spec.candidate.share,
        "prompt": spec.as_candidate().prompt,
        "changes": _changes(spec),
        "borrows_price": spec.price and not spec.candidate.price and spec.as_candidate().model != spec.model,
        "stop": comparison.stop,
        "is_stopped": comparison.is_stopped,
        "conversations": counts,
        "is_early": min(counts) < ENOUGH_CONVERSATIONS,
        "measures": _measures(comparison.current, comparison.candidate) if any(counts) else [],
    }


def _changes(spec: AgentSpec) -> list[tuple[str, str, str]]:
    """Return each field that differs, but for the prompt, with its value in both versions."""
    before, after = spec.model_dump(), spec.as_candidate().model_dump()
    fields = [field for field in candidates.CHANGEABLE if field != "prompt" and before[field] != after[field]]
    return [(field, _in_words(before[field]), _in_words(after[field])) for field in fields]


def _in_words(value: Any) -> str:
    if isinstance(value, str):
        return value or "(the default)"
    return json.dumps(value, ensure_ascii=False) if value else "(none)"


def _measures(current: Tally, candidate: Tally) -> list[Measure]:
    return [
        _rates("Failures", current.failures, candidate.failures),
        _rates("Thumbs-down", current.thumbs_down, candidate.thumbs_down),
        _rates("Hand-overs", current.hand_overs, candidate.hand_overs),
        _rates("Declined confirmations", current.declined, candidate.declined),
        _amounts("Median latency", current.latencies, candidate.latencies, intervals.of_median, duration),
        _amounts("Cost of an answer", current.costs, candidate.costs, intervals.of_mean, in_dollars),
    ]


def _rates(name: str, current: Proportion, candidate: Proportion) -> Measure:
    before, after = (
        _figure(intervals.of_proportion(counts), "{:.1%}".format, f"{counts.hits:,} of {counts.total:,}")
        for counts in (current, candidate)
    )
    is_higher, is_lower = is_clearly_higher(candidate, current), is_clearly_higher(current, candidate)
    return Measure(name, before, after, *_finding(is_higher, is_lower, min(current.total, candidate.total)))


def _amounts(
    name: str,
    current: list[float],
    candidate: list[float],
    estimate: Callable[[list[float]], Estimate | None],
    write: Callable[[float], str],
) -> Measure:
    before, after = estimate(current), estimate(candidate)
    is_higher = is_lower = False
    if before and after and before.interval and after.interval:
        is_higher = after.interval[0] > before.interval[1]
        is_lower = after.interval[1] < before.interval[0]
    finding = _finding(is_higher, is_lower, min(len(current), len(candidate)))
    return Measure(name, _figure(before, write), _figure(after, write), *finding)


def _figure(estimate: Estimate | None, write: Callable[[float], str], basis: str = "") -> Figure:
    if not estimate:
        return Figure()
    return Figure(write(estimate.value), " to ".join(map(write, estimate.interval or ())), basis)


def _finding(is_higher: bool, is_lower: bool, conversations: int) -> tuple[str, str]:
    if is_higher:
        return "higher", "warn"
    if is_lower:
        return "lower", "good"
    if not conversations:
        return "nothing to compare", ""
    if conversations < ENOUGH_CONVERSATIONS:
        return "too early to tell", ""
    return "no clear difference", ""


@staff_only
@require_POST
def operate(request: HttpRequest, name: str) -> HttpResponse:
    """Do what one of the candidate's buttons says, and go back to the agent's page."""
    name = storable(name)
    try:
        messages.success(request, _act(request, name))
    except UnknownAgent:
        raise Http404 from None
    except (Conflict, Invalid, ConfigError) as refusal:
        messages.error(request, str(refusal))
    refreshed_hub()
    return redirect("agent", name)


def _act(request: HttpRequest, name: str) -> str:
    actor, shown = Actor.of_user(request.user), request.POST.get("shown", "")
    match request.POST.get("action"):
        case "promote":
            actions.promote(actor, name, shown)
            return "Promoted the candidate. If you keep a hub.yaml, update it: applying the old one would undo this."
        case "discard":
            actions.discard(actor, name, shown)
            return "Discarded the candidate. The history still has it."
        case "resume":
            actions.resume(actor, name, shown)
            return "Resumed the candidate, with a fresh comparison."
        case "share":
            percent = _percent(request.POST.get("percent", ""))
            actions.set_share(actor, name, round(percent / 100, 8), shown)
            if candidates.stop_of(find_agent(name)).filter(is_in_force=True).exists():
                return f"Its share is {percent:g}%, but it stays stopped until you resume it."
            return f"The candidate gets {percent:g}% of conversations."
    raise Http404


def _percent(typed: str) -> float:
    try:
        percent: float = forms.FloatField(min_value=0, max_value=100).clean(typed)
    except forms.ValidationError:
        raise Invalid("The share must be a number from 0 to 100, so nothing was changed.") from None
    return percent
