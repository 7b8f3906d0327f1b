"""Transcripts refer to prompts, tools and a client's own messages by digest, so that each is stored once."""

import base64
import hashlib
import json
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from typing import Any

from django.utils import timezone

from routing.models import Content

TOUCH_AFTER = timedelta(hours=1)
PER_QUERY = 500
# About one digest in eight ends a group, whatever comes before it. Lists that overlap therefore share most groups.
_ENDS_GROUP = "ABCDEFGH"


class NewContents:
    """These are the values that one decision refers to. Each `add` returns a digest, or nothing for an empty value."""

    def __init__(self, owner: str) -> None:
        self._owner = owner
        # The owner and the JSON of each, by its digest.
        self.values: dict[str, tuple[str, str]] = {}

    def add(self, value: Any, *, is_callers: bool) -> str:
        if not value:
            return ""
        owner = self._owner if is_callers else ""
        text = json.dumps(value)
        digest = base64.urlsafe_b64encode(hashlib.sha256(f"{owner}\x00{text}".encode()).digest()[:15]).decode()
        self.values[digest] = (owner, text)
        return digest

    def add_list(self, values: Sequence[dict[str, Any]]) -> str:
        """Add a caller's list as a tree, so that a longer one needs only its new values and a few new branches."""
        digests = [self.add(value, is_callers=True) for value in values]
        while len(digests) > 1:
            digests = [self.add(group, is_callers=True) for group in _groups(digests)]
        return digests[0]


def _groups(digests: Sequence[str]) -> list[list[str]]:
    groups: list[list[str]] = [[]]
    for digest in digests:
        groups[-1].append(digest)
        if len(groups[-1]) > 1 and digest[0] in _ENDS_GROUP:
            groups.append([])
    return [group for group in groups if group]


def save(values: dict[str, tuple[str, str]]) -> None:
    """Store those that are new, and note that the others are still in use. Workers take shared rows in one order."""
    now = timezone.now()
    for digests in _in_batches(sorted(values)):
        used = dict(Content.objects.filter(pk__in=digests).values_list("digest", "used"))
        due = [digest for digest in digests if digest not in used or used[digest] < now - TOUCH_AFTER]
        rows = [Content(digest, values[digest][0], now, values[digest][1]) for digest in due]
        Content.objects.bulk_create(rows, update_conflicts=True, unique_fields=["digest"], update_fields=["used"])


def load(digests: Collection[str]) -> dict[str, Any]:
    """Return the values that are still there."""
    found: dict[str, str] = {}
    for some in _in_batches([digest for digest in digests if digest]):
        found.update(Content.objects.filter(pk__in=some).values_list("digest", "value"))
    return {digest: json.loads(value) for digest, value in found.items()}


def load_list(digest: str) -> list[dict[str, Any]] | None:
    """Return a list that `add_list` stored, or None if any of it has gone."""
    level: list[Any] = [digest]
    while isinstance(level[0], str):
        found = load(set(level))
        if not found.keys() >= set(level):
            return None
        values = [found[each] for each in level]
        level = [each for group in values for each in group] if isinstance(values[0], list) else values
    return level


def _in_batches(digests: Sequence[str]) -> Iterable[Sequence[str]]:
    return (digests[start : start + PER_QUERY] for start in range(0, len(digests), PER_QUERY))
