"""What staff do with a subject that no agent covers: merge it with another, give it to an agent, or make one for it."""

import uuid

from django import forms
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from agents.base import FALLBACK
from agents.config.spec import AgentSpec
from hubsite.auth.staff import may_read_text, staff_only
from routing.access.permissions import Actor
from routing.admin.base import service_for
from routing.admin.forms import validated
from routing.errors import Conflict, FileError, Invalid
from routing.learning import lessons
from routing.learning.inbox import InboxItem
from routing.learning.uncovered import MAX_MESSAGES
from routing.models import Decision

# The session keeps the newest merges under this name, each as the keys of its messages.
MERGES = "merged_subjects"
MAX_MERGES = 50


class NewAgentForm(forms.Form):
    name = forms.CharField(help_text="Such as canteen.")
    description = forms.CharField(help_text="What it deals with. The router goes by this.")
    prompt = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 4}), help_text="What its model should know and do."
    )


def merge(request: HttpRequest) -> HttpResponse:
    """Put the ticked messages in one row for this reviewer, or part all the rows that they have merged."""
    keys = [item.key for item in _chosen(request)]
    if "part" in request.POST:
        request.session.pop(MERGES, None)
    elif len(keys) < 2:
        messages.error(request, "Nothing was merged. Tick at least two messages.")
    else:
        request.session[MERGES] = [*request.session.get(MERGES, []), keys][-MAX_MERGES:]
        messages.success(request, "Merged. You will see those messages in one row until you sign out.")
    return redirect("review")


@staff_only
@may_read_text
@require_POST
def give(request: HttpRequest) -> HttpResponse:
    items = _chosen(request)
    agent = request.POST.get("agent", "")
    if not (items and agent):
        messages.error(request, "Choose an agent, and tick at least one message.")
        return redirect("review")
    try:
        _label_all(request, items, agent)
    except Invalid as error:
        messages.error(request, str(error))
        return redirect("review")
    return redirect("review-replay")


@staff_only
@may_read_text
@require_POST
def make_agent(request: HttpRequest) -> HttpResponse:
    items = _chosen(request)
    form = NewAgentForm(request.POST if "name" in request.POST else None)
    spec = form.is_valid() and validated(form, AgentSpec, {"kind": "llm", **form.cleaned_data})
    if spec:
        try:
            with transaction.atomic():
                service_for(request).create_agent(spec)
                _label_all(request, items, spec.name)
        except (Conflict, FileError, Invalid) as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, f"Made {spec.name}. Apply these drafts to teach the router its messages.")
            return redirect("review-replay")
    return render(request, "hub/review_new_agent.html", {"form": form, "items": items})


@transaction.atomic
def _label_all(request: HttpRequest, items: list[InboxItem], agent: str) -> None:
    """As labels and not examples, the messages stay unquoted and within reach of `erase`."""
    for item in items:
        lessons.label(item.decision, item.index, agent, Actor.of_user(request.user))


def _chosen(request: HttpRequest) -> list[InboxItem]:
    """Each is sent as `DECISION:PART`. One that has been erased meanwhile is left out."""
    wanted: list[tuple[uuid.UUID, int]] = []
    for value in request.POST.getlist("message")[:MAX_MESSAGES]:
        pk, _, part = value.partition(":")
        try:
            wanted.append((uuid.UUID(pk), int(part)))
        except ValueError:
            continue
    decisions = Decision.objects.defer("transcript").in_bulk([pk for pk, _ in wanted])
    return [
        InboxItem(decisions[pk], part, "unmatched", FALLBACK)
        for pk, part in wanted
        if pk in decisions and 0 <= part < len(decisions[pk].parts)
    ]
