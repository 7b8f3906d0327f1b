"""These pages start a rehearsal, follow it, stop it and show its report."""

import uuid
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from agents.support.text import storable
from hubsite.auth.staff import may_edit_agents, may_read_text, staff_only
from hubsite.http.hub_bridge import on_hub, refreshed_hub
from routing.access.allowances import login_access
from routing.access.permissions import Actor
from routing.errors import Conflict, Invalid, Rejected
from routing.models import Rehearsal
from routing.rehearsal import store
from routing.rehearsal.order import DEFAULT_LAST, Order, Target
from routing.rehearsal.report import Report
from routing.support.ids import new_id


class StartForm(forms.Form):
    agent = forms.CharField()
    id = forms.UUIDField()
    fingerprint = forms.CharField()
    last = forms.IntegerField(label="Messages", required=False)
    max_cost = forms.FloatField(label="Cap on cost")
    baseline_of = forms.ModelChoiceField(Rehearsal.objects.filter(is_baseline=False), required=False)


@staff_only
@may_read_text
@may_edit_agents
@require_POST
def start(request: HttpRequest) -> HttpResponse:
    assert isinstance(request.user, User)
    actor, payer = Actor.of_user(request.user), login_access(request.user)
    try:
        order = _order(StartForm(request.POST))
        on_hub(lambda hub: hub.rehearsals.start(order, actor, payer))
    except store.AlreadyStarted as error:
        if error.rehearsal.pk != order.id:
            messages.info(request, str(error))
        return redirect("rehearsal", error.rehearsal.baseline_of_id or error.rehearsal.pk)
    except Rejected as error:
        context = {"name": storable(request.POST.get("agent", "")), "error": error}
        return render(
            request, "hub/rehearsal_refused.html", context, status=409 if isinstance(error, Conflict) else 400
        )
    return redirect("rehearsal", order.baseline_of.pk if order.baseline_of else order.id)


def _order(form: StartForm) -> Order:
    if not form.is_valid():
        raise Invalid(" ".join(f"{field.label}: {error}" for field in form for error in field.errors))
    given = form.cleaned_data
    of: Rehearsal | None = given["baseline_of"]
    target = Target.of(refreshed_hub().snapshot, of.agent if of else given["agent"], is_baseline=bool(of))
    if target.fingerprint != given["fingerprint"] or (of and of.version != target.version):
        raise Conflict("The agent or its candidate has changed since that page was shown, so nothing was sent.")
    last = DEFAULT_LAST if given["last"] is None else given["last"]
    return Order(target, last, given["max_cost"], of, given["id"])


@staff_only
@may_read_text
def page(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    rehearsal = get_object_or_404(Rehearsal, pk=pk)
    if rehearsal.is_running:
        return render(request, "hub/rehearsal.html", {"rehearsal": rehearsal, **_progress(rehearsal)})
    snapshot = refreshed_hub().snapshot
    candidate = snapshot.candidates.get(rehearsal.agent)
    report = Report.of(rehearsal)
    context: dict[str, Any] = {
        "rehearsal": rehearsal,
        "report": report,
        "side": "Current version" if rehearsal.is_baseline else "Candidate",
        "is_outdated": rehearsal.version != (candidate.version if candidate else ""),
    }
    baseline = rehearsal.baselines.first()
    if baseline and baseline.is_running:
        context |= _progress(baseline)
    elif not (rehearsal.is_baseline or context["is_outdated"]) and report.items:
        context |= {"baseline_target": Target.of(snapshot, rehearsal.agent, is_baseline=True), "next_id": new_id()}
    shared = set()
    if baseline and not baseline.is_running:
        context["baseline"] = Report.of(baseline)
        shared = set(context["baseline"].change_keys)
        context["shared_changes"] = sum(key in shared for key in report.change_keys)
    context["actions"] = [
        (item, [(change, item.key_of(change) in shared) for change in item.changes]) for item in report.changed
    ]
    return render(request, "hub/rehearsal.html", context)


@staff_only
@may_read_text
def progress(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    """Render the progress bar alone, or nothing once the rehearsal has ended."""
    rehearsal = get_object_or_404(Rehearsal, pk=pk)
    if not rehearsal.is_running:
        return HttpResponse(status=204)
    return render(request, "hub/rehearsal_progress.html", _progress(rehearsal))


def _progress(rehearsal: Rehearsal) -> dict[str, Any]:
    return {"running": rehearsal, "done": store.cases_done(rehearsal)}


@staff_only
@may_read_text
@may_edit_agents
@require_POST
def stop(request: HttpRequest, pk: uuid.UUID) -> HttpResponse:
    rehearsal = get_object_or_404(Rehearsal, pk=pk)
    store.ask_to_stop(pk, Actor.of_user(request.user))
    return redirect("rehearsal", rehearsal.baseline_of_id or pk)
