"""Why the hub turned a request or a file away. Each door translates these into its own protocol."""

from pathlib import Path

from routing.support.rate import Quota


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


class Conflict(Rejected):
    code = "conflict"


class NotFound(Rejected):
    code = "not_found"


class UnknownAgent(NotFound):
    code = "unknown_agent"


class Limited(Rejected):
    code = "limited"


class RateLimited(Limited):
    code = "rate_limited"

    def __init__(self, quota: Quota) -> None:
        super().__init__(f"Too many requests: the limit is {quota.rate}. Try again in {quota.reset} s.")
        self.quota = quota
        self.retry_after = quota.reset


class ConversationFull(Limited):
    code = "conversation_full"

    def __init__(self, limit: int) -> None:
        super().__init__(f"This conversation has reached its limit of {limit} requests. Start a new conversation.")


class OverBudget(Limited):
    code = "over_budget"

    def __init__(self, budget: float, retry_after: int) -> None:
        super().__init__(f"Today's budget of ${budget:g} is used up. It starts again at midnight UTC.")
        self.retry_after = retry_after


class TooManyAtOnce(Limited):
    code = "too_many_at_once"
    retry_after = 1

    def __init__(self, limit: int) -> None:
        super().__init__(f"Too many requests at once: the limit is {limit}. Wait for one to finish.")


class TooManyInstances(Limited):
    code = "too_many_instances"
    retry_after = 10

    def __init__(self, limit: int) -> None:
        super().__init__(f"The hub has {limit} agent instances, which is its limit. Idle ones will make room.")


class Unavailable(Rejected):
    code = "unavailable"

    def __init__(self, message: str, retry_after: int = 5) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class DatabaseDown(Unavailable):
    def __init__(self) -> None:
        super().__init__("The hub cannot reach its database. Please try again shortly.")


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
