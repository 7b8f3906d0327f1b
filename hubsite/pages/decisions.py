"""The log: a list to search and export, and the page that explains one decision."""

import uuid
from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render

from agents.models import AgentConfig
from hubsite.auth.staff import staff_only
from hubsite.boot import tracing
from hubsite.pages import markdown, transcript
from hubsite.pages.decision_search import DecisionSearchForm, csv_response
from hubsite.pages.review import LabelForm
from routing.access.permissions import Actor
from routing.errors import Invalid
from routing.learning import lessons
from routing.marks import outside
from routing.models import Decision, Label, ToolCall
from routing.models.decision import READ_TEXT

PAGE_LENGTH = 50
_UNLOGGED = "Not kept: text is not logged for this hub, this agent or an agent earlier in the conversation."
_FORBIDDEN = "You do not have the permission to read this."


@staff_only
def index(request: HttpRequest) -> HttpResponseBase:
    form = DecisionSearchForm(request.GET)
    with_text = request.user.has_perm(READ_TEXT)
    found = []
    if form.is_valid():
        query = form.query(may_read_text=with_text)
        if request.GET.get("format") == "csv":
            return csv_response(query)
        found = query.page(PAGE_LENGTH + 1, before=form.cleaned_data["before"], defer=["response", "steps"])
    if not with_text:
        for decision in found:
            decision.withhold_text()
    shown = found[:PAGE_LENGTH]
    has_more = len(found) > PAGE_LENGTH
    context = {"form": form, "decisions": shown, "next": shown[-1].pk if has_more else None}
    return render(request, "hub/decisions.html", context)


@staff_only
def detail(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    decision = get_object_or_404(Decision, pk=pk)
    with_text = request.user.has_perm(READ_TEXT)
    if request.method == "POST":
        form = LabelForm(request.POST)
        if form.is_valid():
            try:
                lessons.label(decision, actor=Actor.of_user(request.user), **form.cleaned_data)
            except Invalid as error:
                messages.error(request, str(error))
            return redirect("decision", pk)
    if "call" in request.GET:
        return transcript.call_as_json(decision, request.GET["call"], with_text=with_text)
    step_ends = [step["start"] + step["ms"] for step in decision.steps]
    timeline_ms = max([decision.total_ms, *step_ends, 0.01])
    related_calls = ToolCall.objects.filter(Q(decision=pk) | Q(pk=decision.follows))
    calls = list(related_calls.select_related("approval").order_by("created"))
    if not with_text:
        decision.withhold_text()
        for call in calls:
            call.withhold_text()
    routed = list(AgentConfig.objects.filter(routed=True).values_list("name", flat=True))
    context = {
        "decision": decision,
        "absent": _why_text_is_absent(decision, with_text),
        "reply": markdown.render(decision.response),
        "parts": _labelled_parts(decision, set(routed)),
        "calls": calls,
        "transcript": transcript.for_page(decision) if with_text else None,
        "steps": _timeline_bars(decision, timeline_ms),
        "whole": timeline_ms,
        "agents": routed,
        "trace_url": tracing.trace_url(decision.trace_id),
    }
    return render(request, "hub/decision.html", context)


def _why_text_is_absent(decision: Decision, with_text: bool) -> str:
    if not with_text:
        return _FORBIDDEN
    if decision.parts:
        return _UNLOGGED
    return "Not kept."


def _labelled_parts(decision: Decision, routed: set[str]) -> list[dict[str, Any]]:
    labels = {label.part: label for label in Label.objects.filter(decision=decision.pk).exclude(agent="")}
    parts = []
    for number, (position, request) in enumerate(decision.requests.items(), start=1):
        handed_by = ""
        for part in request:
            shown = {
                "number": number,
                "position": position,
                "handed_by": handed_by,
                "label": labels.get(position),
                "likely_label": lessons.likely_label(request, routed),
                "scores": list(zip(part.candidates, part.examples, strict=True)),
                "sources": outside.sources_of(part.marks),
                "all_attempts": part.all_attempts,
            }
            parts.append(dict(part) | shown)
            handed_by = part.stand_in or part.intent
    return parts


def _timeline_bars(decision: Decision, timeline_ms: float) -> list[dict[str, Any]]:
    """Each step, with its position and width as percentages of the timeline."""
    bars = []
    for step in decision.steps:
        x = 100 * step["start"] / timeline_ms
        width = max(100 * step["ms"] / timeline_ms, 0.4)
        bars.append(step | {"x": x, "width": width})
    return bars
