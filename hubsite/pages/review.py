"""Where staff correct the router: the inbox, the try-it box, editing examples, and the replay."""

import uuid

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import permission_required
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from agents.models import AgentConfig
from hubsite.auth.staff import may_read_text, staff_only
from hubsite.http.hub_bridge import current_hub
from routing.access.permissions import CHANGE_AGENTS, Actor
from routing.admin.base import service_for
from routing.admin.forms import LinesField, validated
from routing.classify.intent import PreviousAgent, RoutingQuery
from routing.classify.stages import route_locally
from routing.errors import Invalid
from routing.learning import lessons, quality
from routing.learning.inbox import inbox
from routing.learning.replay import replay
from routing.models import Decision, ExampleEdit, Label, Lesson
from routing.models.records import DecisionPart
from routing.pipeline.request import MAX_MESSAGE_CHARS

PAGE_LENGTH = 50
CHOICES = 9  # one for each digit key
MAX_ID_DIGITS = 18  # a longer id could overflow the database's 64-bit integer

may_edit_agents = permission_required(CHANGE_AGENTS, raise_exception=True)


class TryForm(forms.Form):
    text = forms.CharField(max_length=MAX_MESSAGE_CHARS)
    previous = forms.CharField(required=False)


class LabelForm(forms.Form):
    part = forms.IntegerField()
    agent = forms.CharField(required=False)


class ExamplesForm(forms.Form):
    examples = LinesField(required=False, widget=forms.Textarea({"rows": 24}))


class ChosenForm(forms.Form):
    """The drafts that the page showed. One that a colleague has added since has not been replayed."""

    labels = forms.ModelMultipleChoiceField(Label.objects.filter(lesson=None), required=False)
    edits = forms.ModelMultipleChoiceField(ExampleEdit.objects.filter(lesson=None), required=False)


@staff_only
@may_read_text
def page(request: HttpRequest) -> HttpResponse:
    hub = current_hub()
    items = inbox()
    agents = list(hub.snapshot.routable)
    many_agents = len(agents) > CHOICES
    shown = []
    for item in items[:PAGE_LENGTH]:
        # With few agents, each always has the same digit key. With many, the keys go to the item's likeliest agents.
        if many_agents:
            shown.append((item, _likeliest_agents(item.part, agents)))
        else:
            shown.append((item, agents))
    context = {
        "items": shown,
        "waiting": len(items),
        "agents": agents,
        "many_agents": many_agents,
        "drafts": _count_drafts(),
        "training_trouble": hub.services.trainer.trouble,
        "lesson": Lesson.objects.first(),
        "precision": quality.precision(),
        "warnings": list(quality.warnings(hub.snapshot, hub.services.trainer.model)),
    }
    return render(request, "hub/review.html", context)


def _count_drafts() -> int:
    labels, edits = lessons.drafts()
    return len(labels) + len(edits)


def _likeliest_agents(part: DecisionPart, agents: list[str]) -> list[str]:
    names = [part.intent, *(candidate.agent for candidate in part.candidates), FALLBACK]
    return [name for name in dict.fromkeys(names) if name in agents]


@staff_only
@may_read_text
@require_POST
def try_it(request: HttpRequest) -> HttpResponse:
    form = TryForm(request.POST)
    hub = current_hub()
    intents = []
    if form.is_valid():
        previous_name = form.cleaned_data["previous"]
        previous = PreviousAgent(previous_name) if previous_name else None
        query = RoutingQuery(form.cleaned_data["text"], hub.snapshot.routable, hub.snapshot.acting, previous=previous)
        intents = route_locally(query, hub.services.trainer.model).intents
    return render(request, "hub/review_try.html", {"intents": intents, "form": form})


@staff_only
@may_read_text
@require_POST
def label(request: HttpRequest, decision: uuid.UUID) -> HttpResponse:
    form = LabelForm(request.POST)
    if not form.is_valid():
        return HttpResponseBadRequest(form.errors.as_text(), content_type="text/plain")
    try:
        lessons.label(get_object_or_404(Decision, pk=decision), actor=Actor.of_user(request.user), **form.cleaned_data)
    except Invalid as error:
        return HttpResponseBadRequest(str(error), content_type="text/plain")
    return JsonResponse({"drafts": _count_drafts()})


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


@staff_only
@may_read_text
@require_POST
def undo(request: HttpRequest, lesson: int) -> HttpResponse:
    found = Lesson.objects.filter(pk=lesson).first()
    if found:
        service_for(request).undo(found)
        messages.success(request, "Undone. Those corrections are drafts again.")
    return redirect("review")
