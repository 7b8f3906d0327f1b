"""Whether a request is let in. A request that is turned away uses up nothing."""

import time

from django.conf import settings

from routing.access import Access
from routing.errors import ConversationFull, RateLimited
from routing.memory import Memory
from routing.rates import Quota, Rate, Windows


class Limits:
    def __init__(self) -> None:
        self._requests = Windows()
        self._refusals = Windows()

    def admit(self, access: Access, memory: Memory) -> Quota:
        if memory.tally.requests >= settings.HUB_CONVERSATION_LIMIT:
            raise ConversationFull(settings.HUB_CONVERSATION_LIMIT)
        quota = self.count(access)
        memory.tally.requests += 1
        return quota

    def count(self, access: Access) -> Quota:
        quota = self._requests.take(access.caller.id, access.rate, time.monotonic())
        if not quota.granted:
            raise RateLimited(quota)
        return quota

    def should_log_refusal(self, access: Access) -> bool:
        """Once in each of the caller's windows, so that a caller over its limit cannot fill the disk."""
        return self._refusals.take(access.caller.id, Rate(1, access.rate.unit), time.monotonic()).granted
