"""A plug-in whose tool says who the hub told it was asking."""

from agents import Caller, tool


@tool
def whoami(caller: Caller, note: str = "") -> list:
    return [caller.kind, caller.name, caller.user, sorted(caller.groups)]
