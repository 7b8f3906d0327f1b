"""A request may become unlogged at any point, so its spans get their content only once it has ended."""

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from agents.support import telemetry
from agents.support.text import storable
from routing.config.snapshot import Snapshot
from routing.conversations.history import rounds_of
from routing.errors import MaskingFailed
from routing.marks import storing
from routing.marks.masking import each_text
from routing.request.draft import DecisionDraft
from routing.support.sized_work import ON_LOOP_CHARS
from routing.transcripts.writing import may_copy

# Of any one text, such as a file's. A collector refuses a whole batch of spans that is too large.
MAX_TEXT_CHARS = 100_000

logger = logging.getLogger(__name__)


@asynccontextmanager
async def holding_content(draft: DecisionDraft, snapshot: Snapshot) -> AsyncIterator[None]:
    """Hold back the spans that have content. However the block ends, they then end, with that content or without."""
    timeline = draft.timeline
    steps: list[telemetry.Step] = []
    timeline.waiting = steps
    try:
        yield
    finally:
        # A consultation that was stopped before it began has left its marks only on its call.
        marks = draft.marks.join(*(call.marks for part in draft.parts for call in part.calls))
        timeline.waiting, timeline.is_unlogged = None, not storing.may_store(marks)
        try:
            if steps and not timeline.is_unlogged:
                with suppress(MaskingFailed):
                    masked = await draft.secrets.run(ON_LOOP_CHARS + 1, _masked_contents, steps, draft, snapshot)
                    for step, attributes in zip(steps, masked, strict=True):
                        step.set(attributes)
        except Exception as error:  # the request has been answered, and must not fail over its trace
            logger.error("The spans of decision %s have no content: %s", draft.id, type(error).__name__)
        finally:
            for step in steps:
                step.end_span()


def _masked_contents(steps: Sequence[telemetry.Step], draft: DecisionDraft, snapshot: Snapshot) -> list[dict[str, Any]]:
    """Return each step's attributes. A history that a transcript would not keep whole is left out."""
    brought = rounds_of([*draft.request.earlier, *draft.sent_history])
    keeps_history = all(may_copy(said, snapshot) for said in brought)
    masked = []
    for step in steps:
        content = step.content() if step.content else {}
        if not keeps_history:
            content.pop(telemetry.INPUT, None)
        for name, value in content.items():
            content[name] = each_text(draft.secrets.mask(value), _cut)
        masked.append(telemetry.as_attributes(content))
    return masked


def _cut(text: str) -> str:
    if len(text) > MAX_TEXT_CHARS:
        text = f"{text[:MAX_TEXT_CHARS]} [cut: {len(text):,} characters in all]"
    return storable(text)
