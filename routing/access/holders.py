"""Which user holds a caller's connections to MCP servers. Only a person has any."""

from routing.access.rights import Access
from routing.access.twins import with_twins


def holder_for(user: int) -> int:
    """Return the oldest of the person's accounts, so that a connection made in the browser serves their token too."""
    return min(with_twins([user]))


def holder_of(access: Access) -> int | None:
    user = access.caller.pk if access.caller.kind == "login" else access.person
    return holder_for(user) if user else None


def why_no_person(access: Access) -> str:
    """Return why the caller is no person, and what would make them one."""
    caller = access.caller
    if caller.kind == "visitor":
        return "a visitor has none. Sign in first"
    if caller.kind == "terminal":
        return "the terminal is no person. Ask in the chat"
    if not caller.user:
        return "a key is no person. Use a person's token, or name an end user with a key that has --match-users"
    if not access.match_users:
        return "this key does not match its end users to the hub's people. Use one that has --match-users"
    return "this end user matches none of the hub's people. They must first sign in to the hub"
