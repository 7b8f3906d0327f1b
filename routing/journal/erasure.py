"""Removes all that the hub holds of what one person said."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Min, Q, QuerySet
from django.utils import timezone

from agents.base import Caller
from agents.models import AccountRecord, CallTrouble
from agents.support.text import excerpt
from routing.access import twins
from routing.access.allowances import login_caller
from routing.access.callers import CallerId, may_be_end_user, owned_by_kind
from routing.access.matching import person_named
from routing.classify.local import EXAMPLE_CHARS
from routing.errors import Forbidden
from routing.journal import scrub, tombstones
from routing.journal.idempotency import forget_replies
from routing.journal.pacing import paced
from routing.journal.retention import in_batches
from routing.models import (
    Alert,
    Charge,
    Content,
    Conversation,
    Decision,
    Embedding,
    Erasure,
    IdempotencyRecord,
    Key,
    Label,
    LearnedExample,
    StoredFile,
    ToolCall,
)
from routing.spend import ledger

_WITH_OWNER: tuple[Any, ...] = (
    *(Decision, Conversation, StoredFile, ToolCall, Label, LearnedExample, Alert),
    *(IdempotencyRecord, CallTrouble, Charge, Content),
)
# No file outlasts its conversation, and the decisions, by which a deleted login is found, outlast all the rest.
_ORDER = (
    *("reviewed labels", "learned messages", "files", "conversations", "texts of transcripts"),
    *("alerts", "tool calls", "decisions"),
)


def logins_named(name: str) -> set[str]:
    """The callers' ids. A login that has been deleted is found by the name in its decisions."""
    logged = Decision.objects.filter(owned_by_kind("login"), caller=name).order_by()
    current = {login_caller(user).id for user in User.objects.filter(username=name)}
    charged = Charge.objects.filter(owned_by_kind("login"), user=name)
    return current.union(*(rows.values_list("owner", flat=True).distinct() for rows in (logged, charged)))


def with_twins(owners: Collection[str]) -> set[str]:
    """Add the ids of each login's twins, which are the same person's other accounts."""
    callers = filter(None, map(CallerId.parse, owners))
    users = twins.with_twins(caller.pk for caller in callers if caller.kind == "login")
    return {*owners, *(login_caller(user).id for user in User.objects.filter(pk__in=users))}


def end_users_named(name: str, key: Key | None) -> set[str]:
    """The callers' ids, under one key or else under any, and among visitors."""
    if key:
        return {Caller(key.name, name, "key", key.pk).id}
    owners = set()
    for model in _WITH_OWNER:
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
        "texts of transcripts": Content.objects.filter(theirs),
        "tool calls": ToolCall.objects.filter(theirs),
        "files": StoredFile.objects.filter(theirs),
        "alerts": Alert.objects.filter(theirs),
        "connections": _account_records(owners).filter(key=AccountRecord.TOKENS),
    }


def _account_records(owners: Collection[str]) -> QuerySet[AccountRecord]:
    """Return what is kept of their accounts at MCP servers. A matched end user's are those of their person."""
    users = set()
    for caller in filter(None, map(CallerId.parse, owners)):
        if caller.kind == "login":
            users.add(caller.pk)
        elif caller.kind == "key" and caller.user and Key.objects.filter(pk=caller.pk, match_users=True).exists():
            with suppress(Forbidden):
                person = person_named(caller.user)
                users.update([person.pk] if person else [])
    return AccountRecord.objects.filter(user__in=twins.with_twins(users))


def holds_anything_of(owners: Collection[str]) -> bool:
    return _account_records(owners).exists() or any(
        model.objects.filter(owner__in=owners).exists() for model in _WITH_OWNER
    )


@contextmanager
def under_way(name: str) -> Iterator[None]:
    """Remember an erasure until it ends, since one that is stopped late leaves no row to find the person by."""
    Erasure.mark([f"erase {name}"], timezone.now())
    yield
    _note_of(name).delete()


def was_stopped(name: str) -> bool:
    return _note_of(name).exists()


def erase(owners: Collection[str]) -> dict[str, int]:
    """Running hubs retrain without the labels and what they learned. It can be run again if it is cut short."""
    theirs = belonging_to(owners)
    erased = Counter(dict.fromkeys(theirs, 0))
    _blank_copies(owners)
    _unquote(theirs["reviewed labels"])
    for what in _ORDER:
        erased[what] += sum(paced(in_batches(theirs[what])))
    # A request that begins as this commits may yet read what it removes. So the last time it must find nothing.
    while latest := _remove_latest(owners):
        erased.update(latest)
    # After the tool calls, since one that is running removes its files only if it finds itself gone.
    erased["files"] += sum(in_batches(theirs["files"].filter(created__lte=timezone.now())))
    ledger.forget_names(owners)
    scrub.finish()
    return erased


@transaction.atomic
def _remove_latest(owners: Collection[str]) -> Counter[str]:
    """Remove what they have added meanwhile, and disown their requests in flight, in one step."""
    tombstones.hold_journal()
    removed = Counter[str]()
    for what, rows in belonging_to(owners).items():
        if rows.model in (Decision, ToolCall):  # the journal waits, so the whole log is not searched again
            rows = rows.filter(created__gte=timezone.now() - tombstones.KEPT)
        if rows.model is not StoredFile:
            removed[what] = sum(in_batches(rows))
    _blank_copies(owners)
    _account_records(owners).delete()
    tombstones.mark_callers(owners)
    return +removed


def _blank_copies(owners: Collection[str]) -> None:
    """These rows stay, without the reply or the error that they quote."""
    forget_replies(IdempotencyRecord.objects.filter(owner__in=owners))
    CallTrouble.objects.filter(owner__in=owners).update(detail="", owner="")


def _note_of(name: str) -> QuerySet[Erasure]:
    return Erasure.objects.filter(digest=Erasure.digest_of(f"erase {name}"))


def _unquote(labels: QuerySet[Label]) -> None:
    """A reviewed message becomes an example, which other people's decisions then quote as their nearest."""
    if not (texts := list(labels.values_list("text", flat=True))):
        return
    Embedding.forget(texts)
    quotes = {excerpt(text, EXAMPLE_CHARS) for text in texts}
    tombstones.mark_examples(quotes)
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
