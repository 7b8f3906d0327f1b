"""Every text carries its marks, which say who may be shown it and whether it may be stored.

Code that passes a text on passes its marks on too. Only `routing.marks` reads them.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Marks:
    # The only agents that may be shown it, in order. None: every agent, and the router model.
    audience: tuple[str, ...] | None = None
    # Whether it may be stored.
    logged: bool = True

    @classmethod
    def private_to(cls, agents: Iterable[str]) -> "Marks":
        """Return the marks of a text for these agents alone. With no agents, it is not private."""
        return cls(audience=tuple(sorted(agents)) or None)

    def join(self, *others: "Marks") -> "Marks":
        """Return the marks of a text that was made from all of these. Joining never loosens a mark."""
        joined = self
        for other in others:
            if other != joined:
                joined = Marks(_narrower(joined.audience, other.audience), joined.logged and other.logged)
        return joined

    def with_agents_renamed(self, names: Mapping[str, str]) -> "Marks":
        """Return the same marks after a rename. `names` gives each new name by the old one."""
        if not self.audience:
            return self
        return replace(self, audience=tuple(sorted(names.get(agent, agent) for agent in self.audience)))


UNMARKED = Marks()
UNLOGGED = Marks(logged=False)


def _narrower(one: tuple[str, ...] | None, other: tuple[str, ...] | None) -> tuple[str, ...] | None:
    if one is None:
        return other
    if other is None:
        return one
    return tuple(agent for agent in one if agent in other)
