"""The log: a list to search and export, and the page that explains one decision."""

import uuid
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from agents.models import AgentConfig
from hubsite.auth.staff import staff_only
from hubsite.boot import tracing
from hubsite.pages import markdown
from hubsite.pages.decision_rows import older_than, withhold_text
from hubsite.pages.decisions_csv import csv_response
from hubsite.pages.review import LabelForm
from hubsite.templatetags.hub import in_words
from routing.access.permissions import Actor
from routing.classify.intent import Stage
from routing.errors import Invalid
from routing.learning import lessons
from routing.models import Decision, Label, ToolCall
from routing.models.decision import READ_TEXT
from routing.models.outcome import Outcome

PAGE_LENGTH = 50
_UNLOGGED = "Not kept: text is not logged for this hub, this agent or an agent earlier in the conversation."
_FORBIDDEN = "You do not have the permission to read this."


def _choices(blank_label: str, names: Any) -> list[tuple[str, str]]:
    return [("", blank_label), *((str(name), in_words(str(name))) for name in names)]


class DecisionSearchForm(forms.Form):
    q = forms.CharField(
        label="Search", required=False, widget=forms.SearchInput({"placeholder": "Text, or a decision or trace id"})
    )
    agent = forms.CharField(required=False, widget=forms.Select)
    outcome = forms.ChoiceField(choices=_choices("Any", Outcome), required=False)
    stage = forms.ChoiceField(choices=_choices("Any", Stage), required=False)
    caller = forms.CharField(required=False, widget=forms.TextInput({"placeholder": "Name"}))
    hours = forms.TypedChoiceField(
        label="Period",
        choices=[
            ("", "Any time"),
            (1, "Last hour"),
            (24, "Last 24 hours"),
            (168, "Last 7 days"),
            (720, "Last 30 days"),
        ],
        coerce=int,
        required=False,
    )
    conversation = forms.CharField(required=False, widget=forms.HiddenInput)
    before = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def decisions(self, *, with_text: bool) -> QuerySet[Decision]:
        if not self.is_valid():
            return Decision.objects.none()
        data = self.cleaned_data
        exact = {name: data[name] for name in ("outcome", "stage", "conversation") if data[name]}
        found = Decision.objects.filter(**exact).order_by("-created", "-pk")
        if data["agent"]:
            found = found.filter(Q(intent=data["agent"]) | Q(agent=data["agent"]))
        if data["caller"]:
            found = found.filter(Q(caller=data["caller"]) | Q(user=data["caller"]))
        if data["hours"]:
            found = found.filter(created__gte=timezone.now() - timedelta(hours=data["hours"]))
        if data["q"]:
            found = found.filter(_search_filter(data["q"], with_text))
        return found


def _search_filter(text: str, with_text: bool) -> Q:
    """Those who may not read text can search only by id, since a match would reveal the text."""
    try:
        identifier = uuid.UUID(text)
    except ValueError:
        if not with_text:
            return Q(pk=None)
        return Q(message__icontains=text) | Q(response__icontains=text)
    return Q(pk=identifier) | Q(trace_id=identifier.hex)


@staff_only
def index(request: HttpRequest) -> HttpResponseBase:
    form = DecisionSearchForm(request.GET)
    names = dict.fromkeys(["", *AgentConfig.objects.values_list("name", flat=True), request.GET.get("agent", "")])
    form.fields["agent"].widget.choices = [(name, name or "Any") for name in names]
    with_text = request.user.has_perm(READ_TEXT)
    decisions = form.decisions(with_text=with_text)
    if request.GET.get("format") == "csv" and form.is_valid():
        return csv_response(decisions, with_text)
    before = form.cleaned_data.get("before")
    last = None
    if before:
        last = Decision.objects.filter(pk=before).first()
    found = list(older_than(decisions, last).defer("response", "steps")[: PAGE_LENGTH + 1])
    if not with_text:
        withhold_text(found)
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
    step_ends = [step["start"] + step["ms"] for step in decision.steps]
    timeline_ms = max([decision.total_ms, *step_ends, 0.01])
    related_calls = ToolCall.objects.filter(Q(decision=pk) | Q(pk=decision.follows))
    calls = list(related_calls.select_related("approval").order_by("created"))
    if not with_text:
        withhold_text([decision, *calls])
    context = {
        "decision": decision,
        "absent": _why_text_is_absent(decision, with_text),
        "reply": markdown.render(decision.response),
        "parts": _labelled_parts(decision),
        "calls": calls,
        "steps": _timeline_bars(decision, timeline_ms),
        "whole": timeline_ms,
        "agents": AgentConfig.objects.filter(routed=True).values_list("name", flat=True),
        "trace_url": tracing.trace_url(decision.trace_id),
    }
    return render(request, "hub/decision.html", context)


def _why_text_is_absent(decision: Decision, with_text: bool) -> str:
    if not with_text:
        return _FORBIDDEN
    if decision.parts:
        return _UNLOGGED
    return "Not kept."


def _labelled_parts(decision: Decision) -> list[dict[str, Any]]:
    labels = {label.part: label for label in Label.objects.filter(decision=decision.pk).exclude(agent="")}
    parts = []
    for position, part in enumerate(decision.parts):
        scores = list(zip(part.candidates, part.examples, strict=True))
        parts.append(dict(part) | {"label": labels.get(position), "scores": scores})
    return parts


def _timeline_bars(decision: Decision, timeline_ms: float) -> list[dict[str, Any]]:
    """Each step, with its position and width as percentages of the timeline."""
    bars = []
    for step in decision.steps:
        x = 100 * step["start"] / timeline_ms
        width = max(100 * step["ms"] / timeline_ms, 0.4)
        bars.append(step | {"x": x, "width": width})
    return bars
