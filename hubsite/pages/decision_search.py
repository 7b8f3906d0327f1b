"""Searching the log: the filters of its list, and what they find as CSV."""

from collections.abc import AsyncIterator
from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import Q
from django.http import StreamingHttpResponse
from django.utils import timezone

from agents.models import AgentConfig
from agents.support import database
from hubsite.pages import spreadsheets
from hubsite.pages.period_form import PeriodForm
from hubsite.templatetags.hub import in_words
from routing.classify.intent import Stage
from routing.journal.search.query import MAX_QUERY_CHARS, DecisionQuery, any_case
from routing.models import Decision
from routing.models.decision import HANDED_TO
from routing.models.outcome import Outcome

EXPORT_ROWS = 100_000
EXPORT_BATCH = 200
COLUMNS = (
    "id",
    "created",
    "door",
    "caller",
    "user",
    "conversation",
    "message",
    "response",
    "intent",
    "agent",
    "stage",
    "confidence",
    "reason",
    "outcome",
    "route_ms",
    "total_ms",
    "input_tokens",
    "output_tokens",
    "cost",
    "trace_id",
    "revision",
    "unpriced",
    "thumb",
    "comment",
    "hand_overs",
    "consulted",
)
# A consultation is a call within a part, and never a part of its own.
_STAGES = [stage for stage in Stage if stage is not Stage.CONSULT]
_THUMBS = {True: "up", False: "down", None: ""}
_LATELY = [("", "Any time"), (1, "Last hour"), (24, "Last 24 hours"), (168, "Last 7 days"), (720, "Last 30 days")]


def _choices(names: Any) -> list[tuple[str, str]]:
    return [("", "Any"), *((str(name), in_words(str(name))) for name in names)]


class DecisionSearchForm(PeriodForm):
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=MAX_QUERY_CHARS,
        widget=forms.SearchInput({"placeholder": "Words, or a decision or trace id"}),
    )
    agent = forms.CharField(required=False, widget=forms.Select)
    outcome = forms.ChoiceField(choices=_choices(Outcome), required=False)
    stage = forms.ChoiceField(choices=_choices(_STAGES), required=False)
    thumb = forms.ChoiceField(choices=_choices(["up", "down"]), required=False)
    caller = forms.CharField(required=False, max_length=200, widget=forms.TextInput({"placeholder": "Part of a name"}))
    hours = forms.TypedChoiceField(label="Period", choices=_LATELY, coerce=int, required=False)
    # Callers choose their conversations' ids, so only the two together name one.
    conversation = forms.CharField(required=False, strip=False, widget=forms.HiddenInput)
    owner = forms.CharField(required=False, strip=False, widget=forms.HiddenInput)
    before = forms.UUIDField(required=False, widget=forms.HiddenInput)

    field_order = ["q", "agent", "outcome", "stage", "thumb", "caller", "hours", "since", "until"]

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        names = dict.fromkeys(["", *AgentConfig.objects.values_list("name", flat=True), data.get("agent", "")])
        self.fields["agent"].widget.choices = [(name, name or "Any") for name in names]

    def clean(self) -> None:
        super().clean()
        data = self.cleaned_data
        if data.get("hours") and (data.get("since") or data.get("until")):
            self.add_error("hours", "Choose a period, or From and To, but not both.")

    def query(self, *, may_read_text: bool) -> DecisionQuery:
        data = self.cleaned_data
        part = Q(**{name: data[name] for name in ("outcome", "stage") if data[name]})
        if data["agent"]:
            part &= Q(intent=data["agent"]) | Q(agent=data["agent"])
        whole = Q(**{name: data[name] for name in ("conversation", "owner") if data[name]})
        if data["thumb"]:
            whole &= Q(good=data["thumb"] == "up")
        if data["caller"]:
            whole &= any_case("caller", data["caller"]) | any_case("user", data["caller"])
        since = data["since"]
        if data["hours"]:
            since = timezone.now() - timedelta(hours=data["hours"])
        return DecisionQuery(data["q"], may_read_text, part, whole, since, data["until"])


def csv_response(query: DecisionQuery) -> StreamingHttpResponse:
    return StreamingHttpResponse(_csv_chunks(query), headers=spreadsheets.as_download("decisions.csv"))


async def _csv_chunks(query: DecisionQuery) -> AsyncIterator[str]:
    yield spreadsheets.heading(COLUMNS)
    before = None
    for _ in range(EXPORT_ROWS // EXPORT_BATCH):
        batch = await database.run(query.page, EXPORT_BATCH, before=before, defer=["steps"])
        if not batch:
            return
        if not query.may_read_text:
            for decision in batch:
                decision.withhold_text()
        yield spreadsheets.lines(map(_csv_row, batch))
        before = batch[-1].pk


def _csv_row(decision: Decision) -> list[Any]:
    """Return a decision's cells. A message that was split has each request's value in a cell, in order."""
    cells: dict[str, Any] = {"unpriced": "yes" if decision.usage.unpriced else "", "thumb": _THUMBS[decision.good]}
    requests = list(decision.requests.values())
    if len(requests) > 1:
        for column in ("intent", "stage"):
            cells[column] = " + ".join(getattr(parts[0], column) or "none" for parts in requests)
        for column in ("agent", "outcome"):
            cells[column] = " + ".join(getattr(parts[-1], column) or "none" for parts in requests)
    handed = [parts for parts in requests if len(parts) > 1]
    cells["hand_overs"] = " + ".join(HANDED_TO.join(part.stand_in or part.intent for part in each) for each in handed)
    cells["consulted"] = " + ".join(agent for part in decision.parts for agent in part.advisers)
    return [cells[column] if column in cells else getattr(decision, column) for column in COLUMNS]
