"""Evaluates policies against a call's arguments, agent, caller and route."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from types import ModuleType
from typing import Any

from agents.base import Caller
from agents.support.text import excerpt
from agents.tools.registry import RegisteredTool
from agents.tools.schemas.arguments import Schema
from agents.tools.schemas.references import find_reference
from routing.models.records import RouteRecord
from routing.models.states import Effect
from routing.policies.spec import PolicySpec

CALLER_FIELDS = ("name", "user", "kind", "groups")
ROUTE_FIELDS = ("stage", "confidence", "inferred")


@dataclass(frozen=True)
class PolicyResult:
    # For each effect, the name of the first policy with it that matches.
    matches: Mapping[Effect, str] = field(default_factory=dict)
    # Why a policy could not be evaluated. It then denies.
    error: str = ""

    @property
    def effect(self) -> Effect | None:
        """The strongest of those that match."""
        return next((effect for effect in Effect if effect in self.matches), None)


def call_facts(
    tool: RegisteredTool, args: dict[str, Any], agent: str, caller: Caller, route: RouteRecord
) -> dict[str, Any]:
    """What a condition sees."""
    return {
        "args": bind_arguments(args, tool.schema),
        "agent": agent,
        "caller": {"name": caller.name, "user": caller.user, "kind": caller.kind, "groups": sorted(caller.groups)},
        "route": route.model_dump(include=set(ROUTE_FIELDS)),
    }


def evaluate_policies(policies: Iterable[PolicySpec], facts: dict[str, Any]) -> PolicyResult:
    """It stops at the first policy that denies."""
    first_match: dict[Effect, str] = {}
    for policy in policies:
        try:
            matches = not policy.when or compiled(policy.when).execute(facts)
            if not isinstance(matches, bool):
                raise TypeError("the condition is not true or false")
        except Exception as error:  # the library raises many kinds
            return PolicyResult({Effect.DENY: policy.name}, excerpt(f"{type(error).__name__}: {error}", 300))
        if matches:
            first_match.setdefault(Effect(policy.effect), policy.name)
        if Effect.DENY in first_match:
            break
    return PolicyResult(first_match)


@lru_cache(maxsize=1000)
def compiled(source: str) -> Any:
    # The package would also import its own command line, which takes far longer than the rest.
    sys.modules.setdefault("cel.cli", ModuleType("cel.cli"))
    import cel

    return cel.compile(source)


def bind_arguments(value: Any, schema: Any, root: Schema | None = None) -> Any:
    """Arguments as the tool will see them, defaults included, with each number of its schema's type.

    CEL will not mix integers and doubles in arithmetic, so a rule must not depend on how `100` was written.
    """
    if not isinstance(schema, dict):
        return value
    root = root or schema
    options = _options(schema, root)
    if isinstance(value, dict):
        listed = _only(options, "properties") or {}
        properties = {name: each for name, each in listed.items() if isinstance(each, dict)}
        defaults = {name: each["default"] for name, each in properties.items() if "default" in each}
        return {name: bind_arguments(each, properties.get(name), root) for name, each in (defaults | value).items()}
    if isinstance(value, list):
        items = _only(options, "items")
        return [bind_arguments(each, items, root) for each in value]
    if type(value) is int and any("number" in option.get("type", ()) for option in options):
        return float(value)
    return value


def _options(schema: Schema, root: Schema) -> list[Schema]:
    """The schema, and all that it refers to or lets a value choose from."""
    options = [schema]
    for option in options:
        linked = [*option.get("anyOf", ()), *option.get("oneOf", ()), *option.get("allOf", ())]
        if isinstance(option.get("$ref"), str):
            linked.append(find_reference(option["$ref"], root))
        options += [each for each in linked if isinstance(each, dict) and not any(each is seen for seen in options)]
    return options


def _only(options: list[Schema], keyword: str) -> Any:
    """The schema's own, or else that of the one option that has it. Among several, a value's is not known."""
    if keyword in options[0]:
        return options[0][keyword]
    found = [option[keyword] for option in options if keyword in option]
    return found[0] if len(found) == 1 else None
