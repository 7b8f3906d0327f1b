"""Evaluates policies against a call's arguments, agent and caller."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from agents.base import Caller
from agents.support.text import excerpt
from agents.tools.registry import RegisteredTool
from routing.policies.spec import PolicySpec

CALLER_FIELDS = ("name", "user", "kind")


@dataclass(frozen=True)
class PolicyResult:
    effect: Literal["allow", "deny", "approve"]
    policy: str = ""
    # Why the policy could not be evaluated. It then denies.
    error: str = ""


def evaluate_policies(
    policies: Iterable[PolicySpec], tool: RegisteredTool, args: dict[str, Any], agent: str, caller: Caller
) -> PolicyResult:
    """Deny beats approve. With no match, the call is allowed."""
    ruling = PolicyResult("allow")
    for policy in policies:
        try:
            matches = not policy.when or compiled(policy.when).execute(_facts(tool, args, agent, caller))
            if not isinstance(matches, bool):
                raise TypeError("the condition is not true or false")
        except Exception as error:  # the library raises many kinds
            return PolicyResult("deny", policy.name, excerpt(f"{type(error).__name__}: {error}", 300))
        if matches and policy.effect == "deny":
            return PolicyResult("deny", policy.name)
        if matches and ruling.effect == "allow":
            ruling = PolicyResult("approve", policy.name)
    return ruling


@lru_cache(maxsize=1000)
def compiled(source: str) -> Any:
    import cel  # it brings a whole command line with it, which most commands should not pay for

    return cel.compile(source)


def _facts(tool: RegisteredTool, args: dict[str, Any], agent: str, caller: Caller) -> dict[str, Any]:
    who = {field: getattr(caller, field) for field in CALLER_FIELDS}
    return {"args": _bind(args, tool.schema), "agent": agent, "caller": who}


def _bind(value: Any, schema: Any) -> Any:
    """Arguments as the tool will see them, defaults included, with each number of its schema's type.

    CEL will not mix integers and doubles in arithmetic, so a rule must not depend on how `100` was written.
    """
    if not isinstance(schema, dict):
        return value
    if isinstance(value, dict):
        properties = {name: each for name, each in schema.get("properties", {}).items() if isinstance(each, dict)}
        defaults = {name: each["default"] for name, each in properties.items() if "default" in each}
        return {name: _bind(each, properties.get(name)) for name, each in (defaults | value).items()}
    if isinstance(value, list):
        return [_bind(each, schema.get("items")) for each in value]
    types = str([each.get("type") for each in (schema, *schema.get("anyOf", ())) if isinstance(each, dict)])
    return float(value) if type(value) is int and "number" in types else value
