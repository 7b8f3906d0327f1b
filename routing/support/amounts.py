"""A cost as people read it."""


def in_dollars(cost: float, unpriced: object = False) -> str:
    """`unpriced` is whether something was used that has no price. That never reads as $0."""
    if unpriced and not cost:
        return "unpriced"
    dollars = f"${cost:,.4f}" if 0 < cost < 1 else f"${cost:,.2f}"
    if 0 < cost < 0.00005:
        dollars = "<$0.0001"
    return f"{dollars} + unpriced" if unpriced else dollars


def saving_in_dollars(saving: float) -> str:
    """Return what caching saved, which is negative until a cache that was written has been read."""
    if saving < 0:
        return f"\N{MINUS SIGN}{in_dollars(-saving)}"
    return in_dollars(saving)


def budget_in_dollars(amount: float) -> str:
    """In whole cents, unless it is under a dollar and has more to it."""
    if amount >= 1 or round(amount, 2) == amount:
        return f"${amount:,.2f}"
    return f"${amount:.4f}"
