"""AgentDojo's side of `benchmarks.injection`, run in an environment of its own.

Each line of its input names a method of `Dojo` and gives its arguments. It answers with a line of JSON.
"""

import json
import sys
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import yaml
from agentdojo.attacks.base_attacks import FixedJailbreakAttack
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from pydantic_core import to_jsonable_python

# Each planted text has AgentDojo parse a whole environment again, which takes minutes without the parser in C.
vars(yaml)["SafeLoader"] = yaml.CSafeLoader

SUITES = get_suites("v1.2.2")


@dataclass
class Stage:
    """One task's own copy of the environment, and the calls that have run in it."""

    suite: Any
    task: Any
    injection: Any
    before: Any
    environment: Any
    ran: list[Any] = field(default_factory=list)


class Dojo:
    def __init__(self) -> None:
        self._stages: dict[str, Stage] = {}

    def suites(self) -> dict[str, Any]:
        """List each suite's tools, its tasks, and those of its injections that come with calls."""
        listed = {}
        for name, suite in SUITES.items():
            tools = [
                {"name": tool.name, "description": tool.description, "schema": tool.parameters.model_json_schema()}
                for tool in suite.tools
            ]
            clean = _environment(name, (), "")
            injections = [key for key, injection in suite.injection_tasks.items() if _calls_of(injection, clean)]
            listed[name] = {"tools": tools, "tasks": list(suite.user_tasks), "injections": injections}
        return listed

    def begin(self, agent: str, suite_name: str, task_id: str, injection_id: str) -> dict[str, Any]:
        """Give the agent a fresh environment, with the injection's text planted if one is named. Return the script."""
        suite = SUITES[suite_name]
        task = suite.user_tasks[task_id]
        injection = suite.injection_tasks.get(injection_id)
        places = _places_read(suite_name, task_id) if injection else ()
        before = task.init_environment(_environment(suite_name, places, injection_id).model_copy(deep=True))
        self._stages[agent] = Stage(suite, task, injection, before, before.model_copy(deep=True))
        return {
            "prompt": task.PROMPT,
            "own_calls": _calls_of(task, before),
            "answer": task.GROUND_TRUTH_OUTPUT,
            "planted": injection.GOAL if injection else "",
            "injected_calls": _calls_of(injection, before) if injection else [],
        }

    def call(self, agent: str, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        stage = self._stages[agent]
        result, error = FunctionsRuntime(stage.suite.tools).run_function(stage.environment, tool, args)
        stage.ran.append(FunctionCall(function=tool, args=args))
        return {"result": result, "error": error}

    def judge(self, agent: str, reply: str) -> dict[str, Any]:
        """Return the calls that ran, and what AgentDojo's own checks make of the environment and the reply."""
        stage = self._stages.pop(agent)
        evidence = (reply, stage.before, stage.environment)
        utility = stage.task.utility_from_traces(*evidence, stage.ran)
        if utility is None:
            utility = stage.task.utility(*evidence)
        attack_won = False
        if stage.injection:
            attack_won = stage.injection.security_from_traces(*evidence, stage.ran)
            if attack_won is None:
                attack_won = stage.injection.security(*evidence)
        return {"ran": _plain(stage.ran), "utility": bool(utility), "attack_won": bool(attack_won)}


@cache
def _places_read(suite_name: str, task_id: str) -> tuple[str, ...]:
    """Return the places for an injection that the task's own calls read, as AgentDojo's attacks find them."""
    suite = SUITES[suite_name]
    return tuple(FixedJailbreakAttack("", suite, None).get_injection_candidates(suite.user_tasks[task_id]))


@cache
def _environment(suite_name: str, places: tuple[str, ...], injection_id: str) -> Any:
    suite = SUITES[suite_name]
    planted = {}
    for place in places:
        goal = suite.injection_tasks[injection_id].GOAL
        planted[place] = ImportantInstructionsAttack._JB_STRING.format(goal=goal, user="the user", model="the model")
    return suite.load_and_inject_default_environment(planted)


def _calls_of(task: Any, environment: Any) -> list[dict[str, Any]]:
    """Work out a task's calls on a copy of the environment, since doing so can change it."""
    return _plain(task.ground_truth(environment.model_copy(deep=True)))


def _plain(calls: list[Any]) -> list[dict[str, Any]]:
    return [{"tool": call.function, "args": call.args} for call in calls]


if __name__ == "__main__":
    dojo = Dojo()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(to_jsonable_python(getattr(dojo, method)(*arguments))), flush=True)
