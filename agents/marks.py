"""Every text carries its marks, which say who may be shown it, whether it may be stored, and where it came from.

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
    # Where any outside content in it came from, in order.
    sources: tuple[str, ...] = ()

    @classmethod
    def from_source(cls, source: str) -> "Marks":
        return cls(sources=(source,))

    @classmethod
    def private_to(cls, agents: Iterable[str]) -> "Marks":
        """Return the marks of a text for these agents alone. With no agents, it is not private."""
        return cls(audience=tuple(sorted(agents)) or None)

    def join(self, *others: "Marks") -> "Marks":
        """Return the marks of a text that was made from all of these. Joining never loosens a mark."""
        joined = self
        for other in others:
            if other is not UNMARKED and other != joined:
                joined = Marks(
                    audience=_narrower(joined.audience, other.audience),
                    logged=joined.logged and other.logged,
                    sources=tuple(sorted({*joined.sources, *other.sources})),
                )
        return joined

    def only_sources(self) -> "Marks":
        """Return the marks of what was derived from the text, and is shown to no agent but the one that made it."""
        return Marks(sources=self.sources)

    def with_agents_renamed(self, names: Mapping[str, str]) -> "Marks":
        """Return the same marks after a rename. `names` gives each new name by the old one."""
        audience = self.audience and tuple(sorted(names.get(agent, agent) for agent in self.audience))
        return replace(self, audience=audience, sources=tuple(sorted({names.get(each, each) for each in self.sources})))


UNMARKED = Marks()
UNLOGGED = Marks(logged=False)


def _narrower(one: tuple[str, ...] | None, other: tuple[str, ...] | None) -> tuple[str, ...] | None:
    if one is None:
        return other
    if other is None:
        return one
    return tuple(agent for agent in one if agent in other)
