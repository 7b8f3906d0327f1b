"""Why the hub turned a request or a file away. Each door translates these into its own protocol."""

from pathlib import Path

_TRY_AGAIN = "Please try again shortly."


class Rejected(Exception):
    code = "rejected"
    retry_after = 0


class Invalid(Rejected):
    code = "invalid_request"


class TooLarge(Rejected):
    code = "too_large"


class Unauthenticated(Rejected):
    code = "unauthenticated"


class Forbidden(Rejected):
    code = "forbidden"


class Unpriced(Forbidden):
    code = "unpriced"


class Conflict(Rejected):
    code = "conflict"


class NotFound(Rejected):
    code = "not_found"


class UnknownAgent(NotFound):
    code = "unknown_agent"


class Limited(Rejected):
    code = "limited"


class Unavailable(Rejected):
    code = "unavailable"

    def __init__(self, message: str, retry_after: int = 5) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class DatabaseDown(Unavailable):
    def __init__(self) -> None:
        super().__init__("The hub cannot reach its database. Please try again shortly.")


class Unrecorded(Unavailable):
    def __init__(self, *, may_have_acted: bool) -> None:
        advice = "It may have had its effect: please check before trying again." if may_have_acted else _TRY_AGAIN
        super().__init__(f"The hub could not record this request. {advice}")


class MaskingFailed(Unavailable):
    def __init__(self) -> None:
        super().__init__("The hub could not check this request for secrets, so it went no further. Tell an operator.")


class Overloaded(Unavailable):
    code = "overloaded"

    def __init__(self) -> None:
        super().__init__("The hub is at its capacity. Please try again shortly.", retry_after=1)


class Stopping(Unavailable):
    def __init__(self) -> None:
        super().__init__("The hub is restarting. Please try again shortly.", retry_after=1)


class FileError(Exception):
    """Each line of the message is one problem, and says where in the file it is."""

    @classmethod
    def read(cls, path: Path, limit: int) -> bytes:
        try:
            with path.open("rb") as file:
                data = file.read(limit + 1)
        except OSError as error:
            raise cls(error.strerror) from None
        if len(data) > limit:
            raise cls(f"the file is larger than the limit of {limit // 2**20} MB")
        return data
