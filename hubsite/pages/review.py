"""Where staff correct the router: the inbox, the try-it box, and undoing a lesson."""

import uuid

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from agents.base import FALLBACK
from hubsite.auth.staff import may_read_text, staff_only
from hubsite.http.hub_bridge import refreshed_hub
from hubsite.pages.uncovered import MERGES, merge
from routing.access.permissions import Actor
from routing.access.rights import terminal_access
from routing.admin.base import service_for
from routing.classify.cascade import classifier_for
from routing.classify.intent import PreviousAgent, RoutingQuery
from routing.classify.stages import route_locally
from routing.errors import Invalid
from routing.learning import lessons, quality
from routing.learning.inbox import InboxItem, inbox
from routing.learning.uncovered import uncovered, uncovered_subjects
from routing.learning.verdicts.overview import overview
from routing.models import Decision, ExampleEdit, Label, Lesson
from routing.request.request import MAX_MESSAGE_CHARS

PAGE_LENGTH = 50
CHOICES = 9  # one for each digit key


class TryForm(forms.Form):
    text = forms.CharField(max_length=MAX_MESSAGE_CHARS)
    previous = forms.CharField(required=False)


class LabelForm(forms.Form):
    part = forms.IntegerField()
    agent = forms.CharField(required=False)


@staff_only
@may_read_text
def page(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        return merge(request)
    hub = refreshed_hub()
    waiting = inbox()
    merges = request.session.get(MERGES, [])
    subjects = uncovered_subjects(waiting, hub.services.trainer.encoder, merges)
    grouped = {id(item) for subject in subjects for item in subject.items}
    items = [item for item in waiting if id(item) not in grouped]
    agents = list(hub.snapshot.routable)
    many_agents = len(agents) > CHOICES
    shown = []
    for item in items[:PAGE_LENGTH]:
        # With few agents, each always has the same digit key. With many, the keys go to the item's likeliest agents.
        if many_agents:
            shown.append((item, _likeliest_agents(item, agents)))
        else:
            shown.append((item, agents))
    context = {
        "items": shown,
        "waiting": len(waiting),
        "unshown": max(len(items) - PAGE_LENGTH, 0),
        "subjects": subjects,
        "strays": [item for item in uncovered(waiting) if id(item) not in grouped],
        "has_merges": bool(merges),
        "learning": overview(),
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


def _likeliest_agents(item: InboxItem, agents: list[str]) -> list[str]:
    names = [item.likely_label, item.part.intent, *(candidate.agent for candidate in item.part.candidates), FALLBACK]
    return [name for name in dict.fromkeys(names) if name in agents]


@staff_only
@may_read_text
@require_POST
def try_it(request: HttpRequest) -> HttpResponse:
    form = TryForm(request.POST)
    hub = refreshed_hub()
    intents = []
    if form.is_valid():
        previous_name = form.cleaned_data["previous"]
        previous = PreviousAgent(previous_name) if previous_name else None
        query = RoutingQuery(form.cleaned_data["text"], hub.snapshot.choices, hub.snapshot.acting, previous=previous)
        chosen = route_locally(query, classifier_for(hub.services.trainer.model)).intents
        intents = [hub.snapshot.past_disabled(intent, terminal_access()) for intent in chosen]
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
def undo(request: HttpRequest, lesson: int) -> HttpResponse:
    """Show what undoing the lesson would do, or on a POST do it."""
    found = Lesson.objects.filter(pk=lesson).first()
    if not found:
        messages.info(request, "Those corrections have been undone already.")
        return redirect("review")
    if request.method == "POST":
        service_for(request).undo(found)
        messages.success(request, "Undone. Those corrections are drafts again.")
        return redirect("review")
    labels = list(Label.objects.filter(lesson=found))
    edits = list(ExampleEdit.objects.filter(lesson=found))
    context = {"lesson": found, "changes": lessons.net_changes(labels, edits, undo=True)}
    return render(request, "hub/review_undo.html", context)
