"""Turns what an agent or the router model used into a cost."""

from collections.abc import Callable, Mapping

from agents.config.spec import Price
from agents.usage import CallUsage, Usage
from routing.models import Charge
from routing.models.records import UsageRecord

# A reported cost does not say how it divides. Providers usually ask about this much more for output than for input.
OUTPUT_WEIGHT = 4
RECALLED_CHARGES = 2000


class Pricing:
    def __init__(self, prices: Callable[[], Mapping[str, Price]]) -> None:
        """`prices` gives those that are configured, by agent."""
        self._prices = prices
        # What each agent's latest reported cost comes to. A stopped call reports none, and is charged at this.
        self._observed: dict[str, Price] = {}

    def recall(self) -> None:
        """Take up what was observed before this process started."""
        recent = Charge.objects.order_by("-created")[:RECALLED_CHARGES]
        for charge in reversed(recent):
            if charge.cost and not charge.unpriced_requests:
                self._observe(charge.agent, CallUsage(charge.input_tokens, charge.output_tokens, charge.cost))

    def price(self, agent: str, usage: Usage) -> UsageRecord:
        calls = usage.calls()
        for call in calls:
            self._observe(agent, call)
        return UsageRecord.total([self._price_call(agent, call) for call in calls])

    def _price_call(self, agent: str, call: CallUsage) -> UsageRecord:
        price = self._prices().get(agent)
        if call.stopped and not price:
            price = self._observed.get(agent)
        cost = call.cost
        # Some servers report 0 for whatever they have no price for.
        if price and not cost:
            cost = price.of(call)
        if cost is None and call.estimated:  # a guess is made only to be charged
            return UsageRecord(unpriced=True)
        return UsageRecord(
            input_tokens=call.input_tokens,
            output_tokens=call.output_tokens,
            cost=cost or 0,
            unpriced=cost is None,
            estimated=call.estimated,
            cached_tokens=call.cached_tokens,
            cache_write_tokens=call.cache_write_tokens,
            cache_saving=price.cache_saving(call) if price else None,
        )

    def _observe(self, agent: str, call: CallUsage) -> None:
        weighted_tokens = call.input_tokens + OUTPUT_WEIGHT * call.output_tokens
        if call.cost is not None and weighted_tokens:
            for_input = 1e6 * call.cost / weighted_tokens
            self._observed[agent] = Price.model_construct(input=for_input, output=OUTPUT_WEIGHT * for_input)
