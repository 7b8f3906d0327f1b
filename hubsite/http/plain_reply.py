"""The pipeline's events for protocols that carry only text."""

from collections.abc import AsyncIterator

from hubsite.http.context import Call
from routing.errors import Rejected
from routing.models.outcome import Outcome
from routing.pipeline.draft import Record
from routing.pipeline.events import Admitted, Interrupted, Text
from routing.pipeline.stream import Stream


class CutOff(Rejected):
    code = "interrupted"


class PlainReply:
    record: Record

    def __init__(self, call: Call, stream: Stream) -> None:
        self._call, self._stream = call, stream

    async def __aiter__(self) -> AsyncIterator[str]:
        """Ends once the decision is committed, and raises `CutOff` if the reply is incomplete."""
        async for event in self._stream:
            self._call.note(event)
            match event:
                case Text():
                    yield event.text
                case Admitted(record):
                    self.record = record
                case Interrupted(message) if len(self.record.parts) > 1:
                    yield f"\n\n[{message}]"  # an error would lose the parts that were answered
        parts = self.record.parts
        if (
            len(parts) < 2
            and self.record.outcome is Outcome.FAILED
            and (error := parts[0].error if parts else self.record.ending[1])
        ):
            # OpenAI's clients retry a 5xx by themselves, and tools may already have run.
            self._call.response_headers["X-Should-Retry"] = "false"
            raise CutOff(error)

    async def text(self) -> str:
        return "".join([piece async for piece in self])
