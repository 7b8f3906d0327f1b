"""Policies: CEL conditions over a call's arguments, agent and caller."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from agents.base import Caller
from agents.config.spec import Spec, Text, check_name
from agents.support.text import did_you_mean, excerpt, unknown
from agents.tools.registry import RegisteredTool
from agents.tools.schemas.arguments import Schema
from agents.validation import ConfigNames

CALLER_FIELDS = ("name", "user", "kind")

_STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|//[^\n]*""")
_INDEXED = re.compile(r"""\[\s*(?:"(\w+)"|'(\w+)')\s*\]""")
_FIELDS = re.compile(r"(?<![\w.])(args|caller|agent)((?:\s*\.\s*\w+\b(?!\s*\())+)")
_LOOP_VARIABLE = re.compile(r"\.\s*(?:all|exists|exists_one|map|filter)\s*\(\s*(\w+)")


class PolicySpec(Spec):
    name: Annotated[str, AfterValidator(check_name)]
    tool: Text
    # Empty: always.
    when: Annotated[Text, Field(max_length=2000)] = ""
    effect: Literal["deny", "approve"]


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


def check_policy(policy: PolicySpec, names: ConfigNames) -> Iterator[tuple[str, str]]:
    """Each field that is wrong, with the reason. A misspelt rule would never match, and so would guard nothing."""
    if policy.tool in names.tools:
        for problem in _check_condition(policy.when, names.tools[policy.tool].schema) if policy.when else ():
            yield "when", problem
    elif names.unlisted(policy.tool):
        yield "tool", f'"{policy.tool}" cannot be checked until its MCP server has been reached'
    else:
        yield "tool", unknown("tool", policy.tool, [tool.name for tool in names.tools])


def _check_condition(source: str, schema: Schema) -> Iterator[str]:
    try:
        program = compiled(source)
    except ValueError as error:
        found = re.search(r"<input>:\d+:(\d+): (.*?)(?: expecting|\n|$)", str(error))
        yield f"column {found[1]}: {found[2]}" if found else excerpt(str(error), 200)
        return
    # CEL reports variables but not their fields, so those are read from the source, less its strings.
    code = _STRING.sub('""', _INDEXED.sub(lambda found: f".{found[1] or found[2]}", source))
    for name in set(program.variables()) - {"args", "agent", "caller", *_LOOP_VARIABLE.findall(code)}:
        hint = f"args.{name}" if name in schema.get("properties", ()) else "args, agent or caller"
        yield f'"{name}" is not defined; use {hint}'
    for root, path in _FIELDS.findall(code):
        fields = re.findall(r"\w+", path)
        if root == "args":
            yield from _check_argument(fields, schema)
        elif root == "agent":
            yield 'agent is the name itself, as in agent == "orders"'
        elif fields[0] not in CALLER_FIELDS:
            yield f'caller has no field "{fields[0]}"; it has {", ".join(CALLER_FIELDS)}'


def _check_argument(fields: list[str], schema: Any) -> Iterator[str]:
    for field in fields:
        if not isinstance(schema, dict) or schema.get("additionalProperties") is not False:
            return
        properties = schema.get("properties", {})
        if field not in properties:
            yield f'the tool has no argument "{field}"{did_you_mean(field, properties)}'
            return
        schema = properties[field]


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
