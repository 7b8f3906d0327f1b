"""Checks a policy when it is saved."""

import re
from collections.abc import Iterator
from typing import Any

from agents.support.text import did_you_mean, excerpt, unknown
from agents.tools.schemas.arguments import Schema
from agents.validation import ConfigNames
from routing.policies.mentions import without_strings
from routing.policies.rules import CALLER_FIELDS, ROUTE_FIELDS, compiled
from routing.policies.spec import EVERY_TOOL, PolicySpec

TYPE_NAMES = ("int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type")

_FIELDS_OF = {"caller": CALLER_FIELDS, "route": ROUTE_FIELDS}
_INDEXED = re.compile(r"""\[\s*(?:"(\w+)"|'(\w+)')\s*\]""")
_FIELDS = re.compile(r"(?<![\w.])(args|caller|agent|route)((?:\s*\.\s*\w+\b(?!\s*\())+)")
_LOOP_VARIABLE = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|map|filter)\s*\(\s*(\w+)")


def check_policy(policy: PolicySpec, names: ConfigNames) -> Iterator[tuple[str, str]]:
    """Each field that is wrong, with the reason. A misspelt rule would never match, and so would guard nothing."""
    if policy.tool == EVERY_TOOL or policy.tool in names.tools:
        schema = {} if policy.tool == EVERY_TOOL else names.tools[policy.tool].schema
        for problem in _check_condition(policy.when, schema) if policy.when else ():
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
    code = without_strings(_INDEXED.sub(lambda found: f".{found[1] or found[2]}", source))
    known = {"args", "agent", "caller", "route", *TYPE_NAMES, *_LOOP_VARIABLE.findall(code)}
    for name in sorted(set(program.variables()) - known):
        hint = f"args.{name}" if name in schema.get("properties", ()) else "args, agent, caller or route"
        yield f'"{name}" is not defined; use {hint}'
    for root, path in _FIELDS.findall(code):
        fields = re.findall(r"\w+", path)
        if root == "args":
            yield from _check_argument(fields, schema)
        elif root == "agent":
            yield 'agent is the name itself, as in agent == "orders"'
        elif fields[0] not in _FIELDS_OF[root]:
            yield f'{root} has no field "{fields[0]}"; it has {", ".join(_FIELDS_OF[root])}'


def _check_argument(fields: list[str], schema: Any) -> Iterator[str]:
    for field in fields:
        if not isinstance(schema, dict) or schema.get("additionalProperties") is not False:
            return
        properties = schema.get("properties", {})
        if field not in properties:
            yield f'the tool has no argument "{field}"{did_you_mean(field, properties)}'
            return
        schema = properties[field]
