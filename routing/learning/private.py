"""Which decisions hold what was said to a private agent. Nothing is learned from those."""

from collections.abc import Collection

from routing.models import Decision


def is_private(decision: Decision, private: Collection[str]) -> bool:
    """If the agent of any of its parts was private then, or is now."""
    return any(part.private or part.intent in private or part.agent in private for part in decision.parts)
