"""The pipeline's events for protocols that carry only text."""

from collections.abc import AsyncIterator

from hubsite.http.context import HttpContext
from routing.errors import Rejected
from routing.models.outcome import Outcome
from routing.request.draft import DecisionDraft
from routing.request.events import Admitted, Interrupted, TextChunk
from routing.request.stream import EventStream


class CutOff(Rejected):
    code = "interrupted"


class PlainReply:
    draft: DecisionDraft

    def __init__(self, http: HttpContext, stream: EventStream) -> None:
        self._http, self._stream = http, stream

    async def __aiter__(self) -> AsyncIterator[str]:
        """Ends once the decision is committed, and raises `CutOff` if the reply is incomplete."""
        async for event in self._stream:
            self._http.note(event)
            if isinstance(event, TextChunk):
                yield event.text
            elif isinstance(event, Admitted):
                self.draft = event.draft
            elif isinstance(event, Interrupted) and len(self.draft.answering_parts) > 1:
                yield f"\n\n[{event.message}]"  # an error would lose the parts that were answered
        parts = self.draft.answering_parts
        error = parts[0].error if parts else self.draft.early_reason
        if len(parts) < 2 and self.draft.outcome is Outcome.FAILED and error:
            raise CutOff(error)

    async def text(self) -> str:
        return "".join([piece async for piece in self])
