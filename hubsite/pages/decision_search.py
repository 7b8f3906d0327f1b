"""The filters of the log's list and of its CSV."""

from datetime import timedelta
from typing import Any

from django import forms
from django.db.models import Q
from django.utils import timezone

from agents.models import AgentConfig
from hubsite.pages.period_form import PeriodForm
from hubsite.templatetags.hub import in_words
from routing.classify.intent import Stage
from routing.journal.search.query import MAX_QUERY_CHARS, DecisionQuery, any_case
from routing.models.outcome import Outcome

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
    stage = forms.ChoiceField(choices=_choices(Stage), required=False)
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
        if data["hours"] and not (since or data["until"]):
            since = timezone.now() - timedelta(hours=data["hours"])
        return DecisionQuery(data["q"], may_read_text, part, whole, since, data["until"])
