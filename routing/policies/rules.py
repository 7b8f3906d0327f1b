"""Declares the facts that a condition sees of a call, and evaluates policies against them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, get_args

from agents.base import Caller, CallerKind
from agents.marks import Marks
from agents.support.text import excerpt
from agents.tools.registry import RegisteredTool
from agents.tools.schemas.arguments import Schema
from agents.tools.schemas.references import find_reference
from routing.marks import outside
from routing.models.records import RouteRecord
from routing.models.states import Effect
from routing.policies.shapes import ANYTHING, Shape, of_type, record
from routing.policies.spec import PolicySpec


@dataclass(frozen=True)
class PolicyResult:
    # For each effect, the name of the first policy with it that matches.
    matches: Mapping[Effect, str] = field(default_factory=dict)
    # Why a policy could not be evaluated. It then denies.
    error: str = ""

    @property
    def effect(self) -> Effect | None:
        """Return the strongest effect of the policies that match."""
        return next((effect for effect in Effect if effect in self.matches), None)


def shape_of_facts(args: Shape = ANYTHING, agents: Iterable[str] = (), stages: Iterable[str] = ()) -> Shape:
    """Declare the facts that a condition sees, with their types. Every check on saving goes by this.

    To add a fact, name it here and give its value in `call_facts`.
    """
    return record(
        args=args,
        agent=of_type("string", names="agent", choices=("", *agents)),
        caller=record(
            name=of_type("string", names="caller"),
            user=of_type("string"),
            kind=of_type("string", choices=get_args(CallerKind)),
            groups=of_type("list", item=of_type("string", names="group")),
        ),
        route=record(
            stage=of_type("string", choices=tuple(stages)),
            confidence=of_type("double", low=0, high=1),
            inferred=of_type("bool"),
        ),
        context=record(untrusted=of_type("bool"), sources=of_type("list", item=of_type("string"))),
    )


def call_facts(
    tool: RegisteredTool, args: dict[str, Any], agent: str, caller: Caller, route: RouteRecord, marks: Marks
) -> dict[str, Any]:
    """Return the value, for one call, of each fact that `shape_of_facts` declares."""
    sources = list(outside.sources_of(marks))
    return {
        "args": bind_arguments(args, tool.schema),
        "agent": agent,
        "caller": {"name": caller.name, "user": caller.user, "kind": caller.kind, "groups": sorted(caller.groups)},
        "route": {"stage": route.stage, "confidence": route.confidence, "inferred": route.inferred},
        "context": {"untrusted": bool(sources), "sources": sources},
    }


def evaluate_policies(policies: Iterable[PolicySpec], facts: dict[str, Any]) -> PolicyResult:
    """Return which effects the policies have on a call, stopping at the first policy that denies."""
    first_match: dict[Effect, str] = {}
    for policy in policies:
        try:
            matches = not policy.when or condition_holds(policy.when, facts)
        except Exception as error:  # the library raises many kinds
            return PolicyResult({Effect.DENY: policy.name}, excerpt(f"{type(error).__name__}: {error}", 300))
        if matches:
            first_match.setdefault(Effect(policy.effect), policy.name)
        if Effect.DENY in first_match:
            break
    return PolicyResult(first_match)


def condition_holds(source: str, facts: dict[str, Any]) -> bool:
    result = compiled(source).execute(facts)
    if not isinstance(result, bool):
        raise TypeError("the condition is not true or false")
    return result


@lru_cache(maxsize=1000)
def compiled(source: str) -> Any:
    # The package brings its command line with it, so a hub that has no condition is spared the import.
    import cel

    return cel.compile(source)


def bind_arguments(args: Any, schema: Any) -> Any:
    """Return the arguments as the tool will see them, defaults included, with each number of its schema's type.

    CEL will not mix integers and doubles in arithmetic, so a rule must not depend on how `100` was written.
    """
    return _bind(args, schema, schema, within=())


def _bind(value: Any, schema: Any, root: Schema, within: tuple[Schema, ...]) -> Any:
    """Bind one value. `within` has the properties whose defaults it is a part of, which a schema may lead back to."""
    if not isinstance(schema, dict):
        return value
    options = _options(schema, root)
    if isinstance(value, dict):
        listed = _only(options, "properties") or {}
        properties = {name: each for name, each in listed.items() if isinstance(each, dict)}
        bound = {}
        for name, each in properties.items():
            if "default" in each and name not in value and each not in within:
                bound[name] = _bind(each["default"], each, root, (*within, each))
        for name, given in value.items():
            bound[name] = _bind(given, properties.get(name), root, within)
        return bound
    if isinstance(value, list):
        items = _only(options, "items")
        return [_bind(each, items, root, within) for each in value]
    if type(value) is int and any("number" in option.get("type", ()) for option in options):
        return float(value)
    return value


def _options(schema: Schema, root: Schema) -> list[Schema]:
    """Return the schema, and all that it refers to or lets a value choose from."""
    options = [schema]
    for option in options:
        linked = [*option.get("anyOf", ()), *option.get("oneOf", ()), *option.get("allOf", ())]
        if isinstance(option.get("$ref"), str):
            linked.append(find_reference(option["$ref"], root))
        options += [each for each in linked if isinstance(each, dict) and not any(each is seen for seen in options)]
    return options


def _only(options: list[Schema], keyword: str) -> Any:
    """Return the schema's own value for the keyword, or else that of the only option that has one."""
    if keyword in options[0]:
        return options[0][keyword]
    found = [option[keyword] for option in options if keyword in option]
    return found[0] if len(found) == 1 else None
