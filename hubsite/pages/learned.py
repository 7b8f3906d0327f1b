"""What the router has taught itself. Staff can read it, drop any of it, undo a round, and apply what is held."""

from datetime import UTC, datetime

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from hubsite.auth.staff import may_read_text, staff_only
from hubsite.http.hub_bridge import refreshed_hub
from routing.admin.base import service_for
from routing.learning.verdicts.overview import overruled, overview
from routing.models import LearnedExample, LearningRound
from routing.models.learned import LearnedQuerySet, LearnedStatus

PAGE_LENGTH = 100
ROUNDS = 15


class FilterForm(forms.Form):
    q = forms.CharField(required=False, max_length=200)
    agent = forms.CharField(required=False, max_length=200)
    round = forms.IntegerField(required=False, min_value=1, max_value=2**62)
    held = forms.BooleanField(required=False)


class DropForm(forms.Form):
    chosen = forms.ModelMultipleChoiceField(LearnedExample.objects.all())


class ApplyForm(forms.Form):
    until = forms.DateTimeField(
        validators=[
            MinValueValidator(datetime(2000, 1, 1, tzinfo=UTC)),
            MaxValueValidator(datetime(9000, 1, 1, tzinfo=UTC)),
        ]
    )


@staff_only
@may_read_text
def page(request: HttpRequest) -> HttpResponse:
    hub = refreshed_hub()
    snapshot = hub.snapshot
    learning = overview()
    # What waits for staff comes first.
    form = FilterForm(request.GET or {"held": bool(learning.held)})
    form.is_valid()
    examples = Paginator(_filtered(form).reverse(), PAGE_LENGTH).get_page(request.GET.get("page"))
    rounds = LearningRound.objects.annotate(learned=Count("examples")).order_by("-pk")
    overruled_by = overruled(list(examples), snapshot, hub.services.trainer)
    newest_held = LearnedExample.objects.filter(status=LearnedStatus.HELD).last()
    context = {
        "learning": learning,
        "filters": form.cleaned_data,
        "page": examples,
        "rows": [(row, overruled_by.get(row, "")) for row in examples],
        "rounds": Paginator(rounds, ROUNDS).get_page(request.GET.get("rounds")),
        "agents": list(snapshot.routable),
        "roster": snapshot.roster,
        "held_until": newest_held and newest_held.created.isoformat(),
    }
    return render(request, "hub/review_learned.html", context)


@staff_only
@may_read_text
@require_POST
def drop(request: HttpRequest) -> HttpResponse:
    form = DropForm(request.POST)
    if form.is_valid():
        count = service_for(request).drop_learned([row.pk for row in form.cleaned_data["chosen"]])
        messages.success(request, f"Dropped {count}. The router will not learn the same verdict again.")
    else:
        messages.error(request, "Nothing was dropped: no message was ticked, or the list has changed. Try again.")
    return redirect(f"{reverse('review-learned')}?{request.GET.urlencode()}")


@staff_only
@may_read_text
def undo(request: HttpRequest, pk: int) -> HttpResponse:
    """Show what the round learned, or on a POST unlearn it."""
    found = LearningRound.objects.filter(pk=pk).first()
    if not found or not found.examples.exists():
        messages.info(request, "That round has nothing left to undo.")
        return redirect("review-learned")
    if request.method == "POST":
        service_for(request).undo_round(found)
        messages.success(request, "Undone. Those messages go to the router model again, and may be learned anew.")
        return redirect("review-learned")
    return render(request, "hub/review_undo.html", {"round": found, "examples": found.examples.all()})


@staff_only
@may_read_text
@require_POST
def apply(request: HttpRequest) -> HttpResponse:
    form = ApplyForm(request.POST)
    if form.is_valid():
        count = service_for(request).apply_verdicts(form.cleaned_data["until"])
        messages.success(request, f"{count} verdict(s) go into the next round, which starts in a moment.")
    return redirect("review-learned")


def _filtered(form: FilterForm) -> LearnedQuerySet:
    filters = form.cleaned_data
    examples = LearnedExample.objects.filter(status=LearnedStatus.HELD if filters["held"] else LearnedStatus.LIVE)
    if filters.get("q"):
        examples = examples.filter(text__icontains=filters["q"])
    if filters.get("agent"):
        examples = examples.filter(agent=filters["agent"])
    if filters.get("round"):
        examples = examples.filter(round=filters["round"])
    return examples
