"""The log: a list to search and export, and the page that explains one decision."""

import csv
import io
import uuid
from collections.abc import AsyncIterator, Iterable
from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone

from agents.models import AgentConfig
from agents.support import database
from hubsite.auth.staff import staff_only
from hubsite.boot import tracing
from hubsite.pages import markdown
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
EXPORT_ROWS = 100_000
EXPORT_BATCH = 200
CELL_CHARS = 32_000  # a spreadsheet's cell holds little more
COLUMNS = (
    *("id", "created", "door", "caller", "user", "conversation", "message", "response", "intent", "agent", "stage"),
    *("confidence", "reason", "outcome", "route_ms", "total_ms", "input_tokens", "output_tokens", "cost", "trace_id"),
)
_UNLOGGED = "Not kept: text is not logged for this hub, this agent or an agent earlier in the conversation."
_FORBIDDEN = "You do not have the permission to read this."


def _choices(everything: str, names: Any) -> list[tuple[str, str]]:
    return [("", everything), *((str(name), in_words(str(name))) for name in names)]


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
        return found.filter(_search(data["q"], with_text)) if data["q"] else found


def _search(text: str, with_text: bool) -> Q:
    """Searching text is a way of reading it."""
    try:
        return Q(pk=(identifier := uuid.UUID(text))) | Q(trace_id=identifier.hex)
    except ValueError:
        return Q(message__icontains=text) | Q(response__icontains=text) if with_text else Q(pk=None)


def _older_than(decisions: QuerySet[Decision], last: Decision | None) -> QuerySet[Decision]:
    return (
        decisions.filter(created__lte=last.created).exclude(created=last.created, pk__gte=last.pk)
        if last
        else decisions
    )


@staff_only
def index(request: HttpRequest) -> HttpResponseBase:
    form = DecisionSearchForm(request.GET)
    names = dict.fromkeys(["", *AgentConfig.objects.values_list("name", flat=True), request.GET.get("agent", "")])
    form.fields["agent"].widget.choices = [(name, name or "Any") for name in names]
    with_text = request.user.has_perm(READ_TEXT)
    decisions = form.decisions(with_text=with_text)
    if request.GET.get("format") == "csv" and form.is_valid():
        headers = {"Content-Disposition": 'attachment; filename="decisions.csv"'}
        return StreamingHttpResponse(
            _csv(decisions, with_text), content_type="text/csv; charset=utf-8", headers=headers
        )
    last = Decision.objects.filter(pk=before).first() if (before := form.cleaned_data.get("before")) else None
    found = list(_older_than(decisions, last).defer("response", "steps")[: PAGE_LENGTH + 1])
    _screen(found, with_text)
    context = {
        "form": form,
        "decisions": found[:PAGE_LENGTH],
        "next": found[-2].pk if len(found) > PAGE_LENGTH else None,
    }
    return render(request, "hub/decisions.html", context)


def _screen(rows: Iterable[Decision | ToolCall], with_text: bool) -> None:
    for row in () if with_text else rows:
        row.withhold_text()


async def _csv(decisions: QuerySet[Decision], with_text: bool) -> AsyncIterator[str]:
    yield "\ufeff" + ",".join(COLUMNS) + "\r\n"  # the mark tells Excel that this is UTF-8
    last = None
    for _ in range(EXPORT_ROWS // EXPORT_BATCH):
        batch: list[Decision] = await database.run(list, _older_than(decisions, last)[:EXPORT_BATCH])
        if not batch:
            return
        _screen(batch, with_text)
        text, last = io.StringIO(), batch[-1]
        rows = ([_cell(getattr(decision, column)) for column in COLUMNS] for decision in batch)
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
        yield text.getvalue()


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that begins like a formula."""
    if not isinstance(value, str):
        return value
    is_formula = value.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) or value.startswith(("\t", "\r"))
    return "'" * is_formula + value[:CELL_CHARS]


@staff_only
def detail(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    decision, with_text = get_object_or_404(Decision, pk=pk), request.user.has_perm(READ_TEXT)
    if request.method == "POST" and (form := LabelForm(request.POST)).is_valid():
        try:
            lessons.label(decision, actor=Actor.of_user(request.user), **form.cleaned_data)
        except Invalid as error:
            messages.error(request, str(error))
        return redirect("decision", pk)
    labels = {label.part: label for label in Label.objects.filter(decision=pk).exclude(agent="")}
    whole = max([decision.total_ms, *(step["start"] + step["ms"] for step in decision.steps), 0.01])
    made = ToolCall.objects.filter(Q(decision=pk) | Q(pk=decision.follows))
    calls = list(made.select_related("approval").order_by("created"))
    _screen([decision, *calls], with_text)
    context = {
        "decision": decision,
        "absent": (_UNLOGGED if decision.parts else "Not kept.") if with_text else _FORBIDDEN,
        "reply": markdown.render(decision.response),
        "parts": [
            dict(part) | {"label": labels.get(at), "scores": list(zip(part.candidates, part.examples, strict=True))}
            for at, part in enumerate(decision.parts)
        ],
        "calls": calls,
        "steps": [
            step | {"x": 100 * step["start"] / whole, "width": max(100 * step["ms"] / whole, 0.4)}
            for step in decision.steps
        ],
        "whole": whole,
        "agents": AgentConfig.objects.filter(routed=True).values_list("name", flat=True),
        "trace_url": tracing.trace_url(decision.trace_id),
    }
    return render(request, "hub/decision.html", context)
