"""Who is changing the hub, and whether they may: a member of staff, an admin key or someone at the terminal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from routing.access.rights import Access
from routing.errors import Forbidden
from routing.models.decision import READ_TEXT

CHANGE_AGENTS = "agents.change_agentconfig"
CHANGE_BREAKERS = "routing.change_breaker"

_LACKS = {
    READ_TEXT: 'This is about what people wrote, which takes "Can read the text of messages and replies".',
    CHANGE_AGENTS: 'This changes how agents are set up or chosen, which takes "Can change agent".',
}


@dataclass(frozen=True)
class Actor:
    name: str
    has_permission: Callable[[str], bool]

    @classmethod
    def of_user(cls, user: Any) -> "Actor":
        return cls(user.get_username(), lambda permission: bool(user.is_staff and user.has_perm(permission)))

    @classmethod
    def of_key(cls, access: Access) -> "Actor":
        caller = access.caller
        name = f"{caller.user} (key {caller.name})" if caller.user else f"key {caller.name}"
        return cls(name[:200], lambda permission: access.admin and (permission != READ_TEXT or access.read_text))

    @classmethod
    def at_terminal(cls, name: str = "terminal") -> "Actor":
        """Whoever can run a command can write to the database anyway."""
        return cls(name[:200], lambda permission: True)

    def require(self, *permissions: str) -> None:
        for permission in permissions:
            if not self.has_permission(permission):
                raise Forbidden(_LACKS.get(permission, f"This takes the permission {permission}."))
