"""Which limit a request is over."""

from routing.errors import Limited
from routing.support.rate import Quota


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
