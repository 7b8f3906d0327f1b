"""Drafts: editing an agent's examples, having a model write some, the replay, and applying or discarding."""

from collections import Counter

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from agents.config.spec import AgentSpec
from agents.models import AgentConfig
from hubsite.auth.staff import may_edit_agents, may_read_text, staff_only
from hubsite.http.hub_bridge import refreshed_hub
from routing.access.permissions import Actor
from routing.admin.base import service_for
from routing.admin.forms import LinesField, shown_lines, validated
from routing.admin.stale import NOT_RESTORED
from routing.errors import Invalid, UnknownAgent
from routing.learning import lessons
from routing.learning.drafting import drafts, languages
from routing.learning.replay import replay
from routing.models import ExampleEdit, Label
from routing.models.decision import READ_TEXT

MAX_ID_DIGITS = 18  # a longer id could overflow the database's 64-bit integer


class ExamplesForm(forms.Form):
    examples = LinesField(required=False, show_hidden_initial=True, widget=forms.Textarea({"rows": 24, **NOT_RESTORED}))


class ChosenForm(forms.Form):
    """The drafts that the page showed. One that a colleague has added since has not been replayed."""

    labels = forms.ModelMultipleChoiceField(Label.objects.filter(lesson=None), required=False)
    edits = forms.ModelMultipleChoiceField(ExampleEdit.objects.filter(lesson=None), required=False)


@staff_only
@may_read_text
@may_edit_agents
def examples(request: HttpRequest, name: str) -> HttpResponse:
    agent = get_object_or_404(AgentConfig, name=name)
    initial = {"examples": lessons.drafted_examples(agent)}
    form = ExamplesForm(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        spec = validated(form, AgentSpec, {"name": name, "kind": agent.kind} | form.cleaned_data)
        if spec:
            lessons.edit(agent, spec.examples, Actor.of_user(request.user), shown_lines(form, "examples"))
            return redirect("review-replay")
    return render(request, "hub/review_examples.html", {"agent": agent, "form": form})


@staff_only
@may_edit_agents
@require_POST
def draft_with_model(request: HttpRequest, name: str) -> HttpResponse:
    agent = get_object_or_404(AgentConfig, name=name)
    has_drafts = _write_and_report(request, agent)
    if not request.user.has_perm(READ_TEXT):
        if has_drafts:
            messages.info(request, "Nothing is live yet. Someone who may read messages can replay and apply these.")
        return redirect("admin:agents_agentconfig_change", agent.pk)
    if has_drafts:
        return redirect("review-replay")
    return redirect("review-examples", name)


def _write_and_report(request: HttpRequest, agent: AgentConfig) -> bool:
    """Returns whether any draft was stored."""
    try:
        planned = drafts.plan(agent.name, languages.parse(request.POST.get("languages", "")))
    except (Invalid, UnknownAgent) as error:
        messages.error(request, str(error))
        return False
    drafted = drafts.write(planned, Actor.of_user(request.user))
    for name, cause in drafted.failures.items():
        messages.error(request, f"Nothing was written for {name}: {cause}")
    report = " ".join([*drafted.summary(), *planned.notes])
    if report:
        messages.info(request, report)
    return bool(drafted.edits)


@staff_only
@may_read_text
def preview(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _apply_or_discard(request)
    labels, edits = lessons.drafts()
    result = None
    if labels or edits:
        result = replay(labels, edits, refreshed_hub().services.trainer.encoder)
    changes = lessons.net_changes(labels, edits)
    context = {
        "labels": labels,
        "edits": [(edit, lessons.surviving(edit, changes)) for edit in edits],
        "changes": changes,
        "replay": result,
    }
    return render(request, "hub/review_replay.html", context)


def _apply_or_discard(request: HttpRequest) -> HttpResponse:
    form = ChosenForm(request.POST)
    ids = request.POST.getlist("labels") + request.POST.getlist("edits")
    if any(len(pk) > MAX_ID_DIGITS for pk in ids) or not form.is_valid():
        messages.error(request, "The drafts have changed since that replay. Here is a new one.")
        return redirect("review-replay")
    labels = form.cleaned_data["labels"]
    edits = form.cleaned_data["edits"]
    if "discard" in request.POST:
        return _discard(request, list(labels), list(edits))
    if labels or edits:
        service_for(request).teach(list(labels), list(edits))
        messages.success(request, "Applied. The router is retraining, and switches over as soon as it is done.")
    return redirect("review")


def _discard(request: HttpRequest, labels: list[Label], edits: list[ExampleEdit]) -> HttpResponse:
    confirmed = "confirmed" in request.POST
    others_labels, others_edits = lessons.discard(labels, edits, Actor.of_user(request.user), confirmed=confirmed)
    authors = [label.author for label in others_labels] + [edit.author for edit in others_edits]
    if not authors:
        return redirect("review-replay")
    context = {
        "labels": others_labels,
        "edits": others_edits,
        "authors": Counter(authors).most_common(),
        "total": len(authors),
        "own": len(labels) + len(edits) - len(authors),
    }
    return render(request, "hub/review_discard.html", context)
