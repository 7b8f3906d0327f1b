"""Finds out whether a policy can work.

`check_policy` refuses bad syntax and unknown names, wherever configuration is validated. `review_policy` goes on to the
types and values, and then tries the condition on sample calls.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from agents.support.text import did_you_mean, excerpt, unknown
from agents.tools.registry import RegisteredTool, is_granted
from agents.tools.schemas.arguments import Schema
from agents.validation import ConfigNames
from routing.policies import shapes
from routing.policies.checker import MACROS, TYPE_NAMES, Checker
from routing.policies.findings import Finding, PolicyNames, Severity
from routing.policies.operations import depends_on_value
from routing.policies.rules import bind_arguments, compiled, condition_holds, shape_of_facts
from routing.policies.samples import sample_calls
from routing.policies.spec import EVERY_TOOL, PolicySpec
from routing.policies.syntax import Node, parse

_LOOP_VARIABLE = re.compile(rf"\.\s*(?:{'|'.join(MACROS)})\s*\(\s*(\w+)")
# With these, which arguments a call has depends on its other arguments, and a sample may be no real call.
_INTERDEPENDENT = {"anyOf", "oneOf", "allOf", "if", "dependentRequired", "dependentSchemas", "minProperties"}


def check_policy(policy: PolicySpec, names: ConfigNames) -> Iterator[tuple[str, str]]:
    """Yield each field that is wrong, with the reason. A misspelt rule would never match, and so guard nothing."""
    has_no_schema = policy.tool == EVERY_TOOL or names.tools.awaits(policy.tool)
    if has_no_schema or policy.tool in names.tools:
        schema = {} if has_no_schema else names.tools[policy.tool].schema
        if policy.when:
            for problem in dict.fromkeys(_check_names(policy.when, schema)):
                yield "when", problem
    elif names.unlisted(policy.tool):
        yield "tool", f'"{policy.tool}" cannot be checked until its MCP server has been reached'
    else:
        yield "tool", unknown("tool", policy.tool, [tool.name for tool in names.tools])


def _check_names(source: str, schema: Schema) -> Iterator[str]:
    try:
        program = compiled(source)
    except ValueError as error:
        found = re.search(r"<input>:\d+:(\d+): (.*?)(?: expecting|\n|$)", str(error))
        yield f"column {found[1]}: {found[2]}" if found else excerpt(str(error), 200)
        return
    facts = shape_of_facts().fields
    for name in sorted(set(program.variables()) - {*facts, *TYPE_NAMES, *_LOOP_VARIABLE.findall(source)}):
        hint = f"args.{name}" if name in schema.get("properties", ()) else f"one of {', '.join(facts)}"
        yield f'"{name}" is not defined; use {hint}'
    with suppress(SyntaxError, RecursionError):  # `review_policy` warns of these.
        for node in parse(source).walk():
            match node.path:
                case ("args", *fields):
                    yield from _check_argument(fields, schema)
                case ("agent", _):
                    yield 'agent is the name itself, as in agent == "orders"'
                case (fact, field) if fact in facts and field not in facts[fact].fields:
                    yield f'{fact} has no field "{field}"; it has {", ".join(facts[fact].fields)}'


def _check_argument(fields: list[str], schema: Any) -> Iterator[str]:
    for field in fields:
        if not isinstance(schema, dict) or schema.get("additionalProperties") is not False:
            return
        properties = schema.get("properties", {})
        if field not in properties:
            yield f'the tool has no argument "{field}"{did_you_mean(field, properties)}'
            return
        schema = properties[field]


def review_policy(policy: PolicySpec, names: PolicyNames) -> list[Finding]:
    """Return what is wrong or doubtful in the condition of a policy that `check_policy` has passed."""
    if names.tools.awaits(policy.tool):  # it must be in force before the first person's first call
        return [Finding(Severity.NOTE, f'"{policy.tool}" will be checked once someone has connected to its server')]
    if not policy.when:
        return []
    try:
        return _review(policy, parse(policy.when), names)
    except (SyntaxError, RecursionError):
        return [Finding(Severity.DOUBTFUL, "the condition is too intricate to be checked")]


def _review(policy: PolicySpec, tree: Node, names: PolicyNames) -> list[Finding]:
    tools = [tool for tool in names.tools if policy.applies_to(tool)]
    args_of_any = shapes.either(shapes.of_schema(tool.schema) for tool in tools)
    checker = Checker(names, is_for_every_tool=policy.tool == EVERY_TOOL)
    checker.check_condition(tree, shape_of_facts(args_of_any, names.agents, names.stages).fields)
    findings = list(dict.fromkeys(checker.findings))
    if any(finding.severity is Severity.BROKEN for finding in findings):
        return findings

    if "args" not in compiled(policy.when).variables():
        tools = tools[:1]
    may_match = not tools
    for tool in tools:
        outcome = _try_on_samples(policy, tree, tool, names)
        if isinstance(outcome, Finding):
            return [*findings, outcome]
        may_match = may_match or outcome
    if may_match or findings:
        return findings
    return [Finding(Severity.BROKEN, "the condition is false for every call, so it can never match")]


def _try_on_samples(policy: PolicySpec, tree: Node, tool: RegisteredTool, names: PolicyNames) -> Finding | bool:
    """Return how the condition fails on a valid call to this tool, or else whether it may match one."""
    facts = shape_of_facts(shapes.of_schema(tool.schema), names.agents, names.stages)
    checker = Checker(names)
    checker.check_condition(tree, facts.fields)
    if checker.reads_unknown:
        return True
    calls, is_exhaustive = sample_calls(tree, facts)
    may_match = not is_exhaustive
    for call in calls:
        try:
            may_match |= condition_holds(policy.when, call | {"args": bind_arguments(call["args"], tool.schema)})
        except Exception as error:  # the library raises many kinds
            may_match = True
            # A rule for every tool may read the arguments of those that one agent has.
            agent = names.agents.get(call["agent"])
            could_happen = policy.tool != EVERY_TOOL or not agent or is_granted(tool.name, agent.tools)
            if could_happen and not depends_on_value(error):
                return _failure(tool, call["args"], error)
    return may_match


def _failure(tool: RegisteredTool, args: dict[str, Any], error: Exception) -> Finding:
    call = f"{tool.name} with {excerpt(json.dumps(args, ensure_ascii=False), 160)}"
    if isinstance(error, KeyError):
        fix = f'There is no "{error.args[0]}" in it: test for that first, with has()'
    else:
        fix = "A value is null or of another type there: test for that first, with != null or type()"
    severity = Severity.DOUBTFUL if _INTERDEPENDENT & tool.schema.keys() else Severity.BROKEN
    return Finding(severity, f"the condition fails on a call such as {call}, and so denies it. {fix}")
