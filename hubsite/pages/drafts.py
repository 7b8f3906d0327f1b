"""Drafts: editing an agent's examples, the replay, and applying or discarding."""

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import permission_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from agents.config.spec import AgentSpec
from agents.models import AgentConfig
from hubsite.auth.staff import may_read_text, staff_only
from hubsite.http.hub_bridge import current_hub
from routing.access.permissions import CHANGE_AGENTS, Actor
from routing.admin.base import service_for
from routing.admin.forms import LinesField, validated
from routing.learning import lessons
from routing.learning.replay import replay
from routing.models import ExampleEdit, Label

MAX_ID_DIGITS = 18  # a longer id could overflow the database's 64-bit integer

may_edit_agents = permission_required(CHANGE_AGENTS, raise_exception=True)


class ExamplesForm(forms.Form):
    examples = LinesField(required=False, widget=forms.Textarea({"rows": 24}))


class ChosenForm(forms.Form):
    """The drafts that the page showed. One that a colleague has added since has not been replayed."""

    labels = forms.ModelMultipleChoiceField(Label.objects.filter(lesson=None), required=False)
    edits = forms.ModelMultipleChoiceField(ExampleEdit.objects.filter(lesson=None), required=False)


@staff_only
@may_read_text
@may_edit_agents
def examples(request: HttpRequest, name: str) -> HttpResponse:
    agent = get_object_or_404(AgentConfig, name=name)
    drafted = agent.examples
    for edit in ExampleEdit.objects.filter(agent=name, lesson=None):
        drafted = edit.applied_to(drafted)
    form = ExamplesForm(request.POST if request.method == "POST" else None, initial={"examples": drafted})
    if form.is_valid():
        spec = validated(form, AgentSpec, {"name": name, "kind": agent.kind} | form.cleaned_data)
        if spec:
            lessons.edit(agent, spec.examples, Actor.of_user(request.user))
            return redirect("review-replay")
    return render(request, "hub/review_examples.html", {"agent": agent, "form": form})


@staff_only
@may_read_text
def preview(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return _apply_or_discard(request)
    labels, edits = lessons.drafts()
    result = None
    if labels or edits:
        result = replay(labels, edits, current_hub().services.trainer.encoder)
    return render(request, "hub/review_replay.html", {"labels": labels, "edits": edits, "replay": result})


def _apply_or_discard(request: HttpRequest) -> HttpResponse:
    form = ChosenForm(request.POST)
    ids = request.POST.getlist("labels") + request.POST.getlist("edits")
    if any(len(pk) > MAX_ID_DIGITS for pk in ids) or not form.is_valid():
        messages.error(request, "The drafts have changed since that replay. Here is a new one.")
        return redirect("review-replay")
    labels = form.cleaned_data["labels"]
    edits = form.cleaned_data["edits"]
    if "discard" in request.POST:
        lessons.discard(list(labels), list(edits), Actor.of_user(request.user))
        return redirect("review-replay")
    if labels or edits:
        service_for(request).teach(list(labels), list(edits))
        messages.success(request, "Applied. The router is retraining, and switches over as soon as it is done.")
    return redirect("review")
