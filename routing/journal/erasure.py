"""Removes all that the hub holds of what one person said."""

from collections.abc import Collection
from typing import Any

from django.contrib.auth.models import User
from django.db import connection
from django.db.models import Min, Q, QuerySet

from agents.base import Caller
from agents.models import CallTrouble
from agents.support.text import excerpt
from routing.access.allowances import login_caller
from routing.access.callers import CallerId, may_be_end_user, owned_by_kind
from routing.classify.local import EXAMPLE_CHARS
from routing.journal import tombstones
from routing.journal.idempotency import forget_replies
from routing.journal.retention import in_batches
from routing.journal.search import index
from routing.models import (
    Alert,
    Charge,
    Conversation,
    Decision,
    Embedding,
    IdempotencyRecord,
    Key,
    Label,
    LearnedExample,
    StoredFile,
    ToolCall,
)
from routing.spend import ledger


def logins_named(name: str) -> set[str]:
    """The callers' ids. A login that has been deleted is found by the name in its decisions."""
    logged = Decision.objects.filter(owned_by_kind("login"), caller=name).order_by()
    current = {login_caller(user).id for user in User.objects.filter(username=name)}
    charged = Charge.objects.filter(owned_by_kind("login"), user=name)
    return current.union(*(rows.values_list("owner", flat=True).distinct() for rows in (logged, charged)))


def end_users_named(name: str, key: Key | None) -> set[str]:
    """The callers' ids, under one key or else under any, and among visitors."""
    if key:
        return {Caller(key.name, name, "key", key.pk).id}
    models: tuple[Any, ...] = (Decision, Conversation, StoredFile, ToolCall, Label, LearnedExample, Charge)
    owners = set()
    for model in models:
        for owner in model.objects.filter(may_be_end_user(name)).order_by().values_list("owner", flat=True).distinct():
            caller = CallerId.parse(owner)
            if caller and caller.user == name:
                owners.add(owner)
    return owners


def belonging_to(owners: Collection[str]) -> dict[str, QuerySet[Any]]:
    theirs = Q(owner__in=owners)
    return {
        "reviewed labels": Label.objects.filter(theirs),
        "decisions": Decision.objects.filter(theirs),
        # After the decisions, since a sampled verdict is stored only while its decision is there.
        "learned messages": LearnedExample.objects.filter(theirs),
        "conversations": Conversation.objects.filter(theirs),
        "tool calls": ToolCall.objects.filter(theirs),
        # After the tool calls, since one that is running removes its files only if it finds itself gone.
        "files": StoredFile.objects.filter(theirs),
        "alerts": Alert.objects.filter(theirs),
    }


def holds_anything_of(owners: Collection[str]) -> bool:
    """The ledger outlasts pruning, and may be all that is left."""
    everything = [*belonging_to(owners).values(), Charge.objects.filter(owner__in=owners)]
    return any(rows.exists() for rows in everything)


def erase(owners: Collection[str]) -> dict[str, int]:
    """Running hubs retrain without the labels and what they learned. It can be run again if it is cut short."""
    with tombstones.erasing(owners):
        _unquote(Label.objects.filter(owner__in=owners))
        CallTrouble.objects.filter(owner__in=owners).update(detail="", owner="")
        erased = {what: sum(in_batches(rows)) for what, rows in belonging_to(owners).items()}
    forget_replies(IdempotencyRecord.objects.filter(owner__in=owners))
    ledger.forget_names(owners)
    for _ in index.compact():
        pass
    if connection.vendor == "sqlite":
        connection.cursor().execute("pragma wal_checkpoint(truncate)")  # the log still has the old pages
    return erased


def _unquote(labels: QuerySet[Label]) -> None:
    """A reviewed message becomes an example, which other people's decisions then quote as their nearest."""
    if not (texts := list(labels.values_list("text", flat=True))):
        return
    Embedding.forget(texts)
    quotes = {excerpt(text, EXAMPLE_CHARS) for text in texts}
    since = Decision.objects.filter(created__gte=labels.aggregate(first=Min("created"))["first"]).order_by()
    quoting = [
        (pk, parts)
        for pk, parts in since.values_list("pk", "parts").iterator()
        if any(quotes.intersection(part.examples) for part in parts)
    ]
    for pk, parts in quoting:
        for part in parts:
            part.examples = ["" if example in quotes else example for example in part.examples]
        Decision.objects.filter(pk=pk).update(parts=parts)
