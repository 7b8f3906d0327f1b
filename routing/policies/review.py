"""Finds out whether a policy can work: first from its names and types, and then by trying it on sample calls."""

import json
from dataclasses import replace
from typing import Any

from agents.support.text import excerpt
from agents.tools.registry import RegisteredTool, is_granted
from routing.policies import shapes
from routing.policies.checker import Checker
from routing.policies.findings import Finding, PolicyNames, Severity
from routing.policies.operations import depends_on_value
from routing.policies.rules import bind_arguments, compiled
from routing.policies.samples import Samples
from routing.policies.spec import EVERY_TOOL, PolicySpec
from routing.policies.syntax import Node, Unreadable, parse

# With these, which arguments a call has depends on its other arguments, and a sample may be no real call.
_INTERDEPENDENT = {"anyOf", "oneOf", "allOf", "if", "dependentRequired", "dependentSchemas", "minProperties"}


def review_policy(policy: PolicySpec, names: PolicyNames) -> list[Finding]:
    """For a policy that `check_policy` has passed."""
    if not policy.when:
        return []
    try:
        return _review(policy, parse(policy.when), names)
    except (Unreadable, RecursionError):
        return [Finding(Severity.DOUBTFUL, "the condition is too intricate to be checked")]


def _review(policy: PolicySpec, tree: Node, names: PolicyNames) -> list[Finding]:
    if policy.tool == EVERY_TOOL:
        tools = [tool for tool in names.tools if policy.applies_to(tool)]
        checker = Checker(names, missing_argument=Severity.DOUBTFUL)  # a later tool may have it
    else:
        tools = [names.tools[policy.tool]]
        checker = Checker(names)
    checker.check(tree, shapes.either(shapes.of_schema(tool.schema) for tool in tools))
    findings = list(dict.fromkeys(checker.findings))
    if any(finding.severity is Severity.BROKEN for finding in findings):
        return findings

    reads_arguments = "args" in compiled(policy.when).variables()
    may_match = not tools
    for tool in tools if reads_arguments else tools[:1]:
        trial = _Trial(policy, tree, tool, names)
        if trial.failure:
            return [*findings, trial.failure]
        may_match = may_match or trial.may_match
    if not (may_match or findings):
        findings.append(Finding(Severity.BROKEN, "the condition is false for every call, so it can never match"))
    return findings


class _Trial:
    """Runs the condition on sample calls to one tool."""

    def __init__(self, policy: PolicySpec, tree: Node, tool: RegisteredTool, names: PolicyNames) -> None:
        self.failure: Finding | None = None
        self.may_match = True
        self._policy = policy
        self._tool = tool
        self._names = names
        args = shapes.of_schema(tool.schema)
        checker = Checker(names)
        checker.check(tree, args)
        if not checker.reads_unknown:
            self._run(Samples(tree, shapes.variables(args, names)))

    def _run(self, samples: Samples) -> None:
        self.may_match = not samples.is_exhaustive
        program = compiled(self._policy.when)
        for sample in samples:
            facts = sample | {"args": bind_arguments(sample["args"], self._tool.schema)}
            try:
                result = program.execute(facts)
                if not isinstance(result, bool):
                    raise TypeError("the condition is not true or false")
            except Exception as error:  # the library raises many kinds
                self.may_match = True
                if not depends_on_value(error) and self._could_happen(sample):
                    self.failure = self._describe(sample["args"], error)
                    return
            else:
                self.may_match = self.may_match or result

    def _could_happen(self, sample: dict[str, Any]) -> bool:
        """A rule for every tool may read the arguments of those that one agent has."""
        agent = self._names.agents.get(sample["agent"])
        return self._policy.tool != EVERY_TOOL or not agent or is_granted(self._tool.name, agent.tools)

    def _describe(self, args: dict[str, Any], error: Exception) -> Finding:
        call = f"{self._tool.name} with {excerpt(json.dumps(args, ensure_ascii=False), 160)}"
        if isinstance(error, KeyError):
            fix = f'There is no "{error.args[0]}" in it: test for that first, with has()'
        else:
            fix = "A value is null or of another type there: test for that first, with != null or type()"
        finding = Finding(Severity.BROKEN, f"the condition fails on a call such as {call}, and so denies it. {fix}")
        if _INTERDEPENDENT & self._tool.schema.keys():
            return replace(finding, severity=Severity.DOUBTFUL)
        return finding
