"""The files of a chat's next message. Each is announced with its size, and its bytes follow in binary frames."""

from agents.base import Caller
from routing.errors import Invalid, Rejected
from routing.files.uploads import Upload, UploadWriter, check_sizes


class IncomingFiles:
    def __init__(self) -> None:
        self._writers: list[UploadWriter] = []
        # It is told in answer to the message, and until then the rest is thrown away.
        self._refusal: Rejected | None = None
        self.bytes_due = 0

    def begin(self, name: str, media_type: str, size: int, caller: Caller) -> None:
        try:
            self._require_whole()
            check_sizes([*(writer.size for writer in self._writers), size], caller)
            self._writers.append(UploadWriter(name, media_type))
        except Rejected as refusal:
            self._refusal = self._refusal or refusal
        self.bytes_due = size

    def add(self, data: bytes) -> None:
        try:
            if not self._refusal:
                self._writers[-1].write(data[: self.bytes_due])
        except Rejected as refusal:
            self._refusal = refusal
        self.bytes_due = max(self.bytes_due - len(data), 0)

    def finish(self) -> list[Upload]:
        if self._refusal:
            raise self._refusal
        self._require_whole()
        return [writer.finish() for writer in self._writers]

    def _require_whole(self) -> None:
        if self.bytes_due:
            raise Invalid("A file did not arrive whole. Please send it again.")
