"""Which limit a request is over."""

import math
import time

from routing.access.budgets import Budget, today
from routing.errors import Limited
from routing.support.amounts import budget_in_dollars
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

    def __init__(self, budget: Budget) -> None:
        amount = budget_in_dollars(budget.limit)
        if budget.period == "day":
            message = f"Today's budget of {amount} is used up. It starts again at midnight UTC."
        else:
            whose = f" for the group {budget.name}" if budget.kind == "group" else ""
            message = f"This month's budget of {amount}{whose} is used up. It starts again on the 1st, UTC."
        super().__init__(message)
        self.retry_after = math.ceil(budget.resets(today()).timestamp() - time.time())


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
