import uuid
from functools import partial
from typing import Any, Literal

from django.db.models import Q
from django.forms import model_to_dict
from django.http import Http404
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router, Schema
from pydantic import StrictBool

from agents.config.spec import Text
from hubsite.api.base import AdminKey, ApiRequest, Cursor, Page, Period, as_page, responses, service_for
from hubsite.http.hub_bridge import on_hub, refreshed_hub, wait_on_hub
from routing.access.permissions import Actor
from routing.errors import Forbidden
from routing.journal.feedback import give_thumb
from routing.journal.search.query import MAX_QUERY_CHARS, DecisionQuery
from routing.learning import lessons
from routing.models import Decision, ToolCall
from routing.models.outcome import Outcome
from routing.transcripts.model_calls import model_calls, why_absent

router = Router(tags=["decisions"])


class DecisionFilters(Cursor, Period):
    q: Text = Field(
        "", max_length=MAX_QUERY_CHARS, description="Words, in any order, or the id of a decision or trace."
    )
    thumb: Literal["up", "down"] | None = None
    intent: Text | None = None
    agent: Text | None = None
    caller: Text | None = None
    user: Text | None = None
    conversation: Text | None = None
    outcome: Outcome | None = None


class Transcript(Schema):
    calls: list[dict[str, Any]]
    absent: Literal["unlogged", "not_recorded"] | None = Field(description="Why the hub has no transcript of it.")


class LabelIn(Schema):
    label: Text
    part: int = 0


class Thumb(Schema):
    good: StrictBool | None
    comment: str | None = None
    user: Text | None = None


@router.get("/decisions", response=responses(Page), auth=AdminKey())
def list_decisions(request: ApiRequest, filters: Query[DecisionFilters]) -> Any:
    """`intent`, `agent` and `outcome` go by every part of a message that was split.

    `agent` finds what it answered, and what was meant for it and nobody could answer. With `outcome=handed_over`, it
    finds what it handed over.
    """
    whole = Q(**filters.model_dump(exclude_none=True, include={"caller", "user", "conversation"}))
    if filters.thumb:
        whole &= Q(good=filters.thumb == "up")
    part = Q(**filters.model_dump(exclude_none=True, include={"intent", "outcome"}))
    if filters.agent is not None:
        part &= Q(agent=filters.agent) | Q(intent=filters.agent, outcome=Outcome.UNAVAILABLE)
        if not filters.outcome:
            part &= ~Q(outcome=Outcome.HANDED_OVER)
    query = DecisionQuery(
        filters.q.strip(),
        may_read_text=request.auth.read_text,
        part=part,
        whole=whole,
        since=filters.since,
        until=filters.until,
        by_id=True,
    )
    return as_page(query.page(filters.limit + 1, before=filters.before), filters, partial(_describe, request))


@router.get("/decisions/{uuid:id}", response=responses(dict[str, Any]), auth=AdminKey())
def read_decision(request: ApiRequest, id: uuid.UUID) -> Any:  # noqa: A002
    calls = ToolCall.objects.filter(decision=id).order_by("created")
    described = [_describe(request, call) for call in calls]
    return _describe(request, get_object_or_404(Decision.objects.defer("transcript"), pk=id)) | {"calls": described}


@router.get("/decisions/{uuid:id}/transcript", response=responses(Transcript), auth=AdminKey())
def read_transcript(request: ApiRequest, id: uuid.UUID) -> Any:  # noqa: A002
    """Each call that the decision made to a model, as it was made then. It takes the right to read text."""
    if not request.auth.read_text:
        raise Forbidden("A transcript holds people's text, which this key may not read. Use a key that may.")
    decision = get_object_or_404(Decision, pk=id)
    calls = wait_on_hub(lambda hub: model_calls(decision, hub.services.file_loader))
    return {"calls": calls, "absent": why_absent(decision) or None}


@router.post("/decisions/{uuid:id}/label", response=responses(dict[str, Any]), auth=AdminKey())
def label_decision(request: ApiRequest, id: uuid.UUID, body: LabelIn) -> Any:  # noqa: A002
    """Teaches the router where it should have gone. This goes live at once; the review page can undo it."""
    decision = get_object_or_404(Decision, pk=id)
    label = lessons.label(decision, body.part, body.label, Actor.of_key(request.auth))
    service_for(request).teach([label], [])
    refreshed_hub()
    on_hub(lambda hub: hub.services.trainer.settled())
    return {"decision": id, "label": label.agent}


@router.post("/decisions/{uuid:id}/feedback", response=responses(dict[str, Any]))
def give_feedback(request: ApiRequest, id: uuid.UUID, body: Thumb) -> Any:  # noqa: A002
    """A thumb from the caller who asked. Thumbs down go to the review inbox."""
    caller = request.auth.on_behalf_of(body.user or "").caller
    if not give_thumb(caller, id, body.good, body.comment):
        raise Http404
    return {"decision": id, "good": body.good}


def _describe(request: ApiRequest, row: Decision | ToolCall) -> dict[str, Any]:
    if not request.auth.read_text:
        row.withhold_text()
    described = model_to_dict(row, exclude=["owner", "lease", "marks", "transcript"])
    if isinstance(row, Decision):
        usage = row.usage
        described["unpriced"] = usage.unpriced
        described["cached_tokens"] = usage.cached_tokens
        described["cache_write_tokens"] = usage.cache_write_tokens
        described["cache_saving"] = usage.cache_saving
    return described
