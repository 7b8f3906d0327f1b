"""This compares the calls that a model asked for in a rehearsal with those that it asked for in the record."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from agents.base import CONSULT, HAND_OVER
from agents.client_tools import is_client_tool
from agents.kinds.llm.transcript import Function
from agents.support.json_values import member
from routing.config.snapshot import Snapshot
from routing.marks import outside
from routing.models.rehearsal import ActionChange, ChangeKind, Ending


@dataclass(frozen=True)
class AskedCall:
    step: int
    tool: str
    args: Any
    # Equal for two calls that differ only in how their defaults and numbers are spelt.
    meaning: str
    is_action: bool


class CallReader:
    """This reads the calls of both sides in the same way, by today's tools."""

    def __init__(self, snapshot: Snapshot, offered_then: Iterable[tuple[str, Function]]) -> None:
        self._snapshot = snapshot
        self._offered_then = dict(offered_then)

    def read(self, step: int, tool: str, args: Any) -> AskedCall:
        schema = self._schema_of(tool)
        meaning = json.dumps([tool, _plain(args, schema, schema)], sort_keys=True)
        return AskedCall(step, tool, args, meaning, self._is_action(tool, args))

    def _schema_of(self, tool: str) -> Any:
        if tool in self._snapshot.tools:
            return self._snapshot.tools[tool].schema
        return self._offered_then[tool].schema if tool in self._offered_then else {}

    def _is_action(self, tool: str, args: Any) -> bool:
        snapshot = self._snapshot
        if tool in snapshot.tools:
            return outside.has_consequences(snapshot.tools[tool], args)
        if tool == CONSULT:  # a question to a remote agent goes outward
            adviser = snapshot.registered_agents.get(str(member(args, "agent")))
            return bool(adviser and adviser.remote)
        # Nothing says any more that a tool which has been removed only read.
        return tool == HAND_OVER or is_client_tool(tool) or tool in self._offered_then


def changed_actions(before: Sequence[AskedCall], after: Sequence[AskedCall], ending: Ending) -> list[ActionChange]:
    """Return how the actions differ. Their order does not count, and how often each is taken does."""
    missing = {at: call for at, call in enumerate(before) if call.is_action}
    extra = {}
    for at, call in enumerate(after):
        same = next((position for position, each in missing.items() if each.meaning == call.meaning), None)
        if same is not None:
            del missing[same]
        elif call.is_action:
            extra[at] = call
    parted_at = min((call.step for call in missing.values()), default=0)

    changes = []
    for at, call in extra.items():
        alike = next((position for position, each in missing.items() if each.tool == call.tool), None)
        if alike is None:
            changes.append(ActionChange(kind=ChangeKind.NEW, after=at))
        else:
            del missing[alike]
            changes.append(ActionChange(kind=ChangeKind.OTHER_ARGUMENTS, before=alike, after=at))
    if ending is Ending.FAILED:  # it did not choose to leave the rest out
        return changes
    for at, call in missing.items():
        might_follow = ending is Ending.NEW_READ or (ending is Ending.NEW_ACTION and call.step > parted_at)
        changes.append(ActionChange(kind=ChangeKind.NOT_REACHED if might_follow else ChangeKind.DROPPED, before=at))
    return changes


def _plain(value: Any, schema: Any, root: Any) -> Any:
    """Return the value without the fields that are at their defaults, and with each whole number as an integer."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, list):
        return [_plain(each, _keyword(schema, "items", root), root) for each in value]
    if not isinstance(value, dict):
        return value
    plain = {}
    for name, each in value.items():
        field = member(_keyword(schema, "properties", root), name)
        plain[name] = _plain(each, field, root)
        has_default = isinstance(field, dict) and "default" in field
        if has_default and _spelt(plain[name]) == _spelt(_plain(field["default"], field, root)):
            del plain[name]
    return plain


def _keyword(schema: Any, keyword: str, root: Any) -> Any:
    """Look a keyword up in the schema, in each of its alternatives, and in the definitions that those refer to."""
    alternatives = member(schema, "anyOf")
    for each in [schema, *(alternatives if isinstance(alternatives, list) else ())]:
        reference = member(each, "$ref")
        if isinstance(reference, str) and reference.startswith("#"):
            each = root
            for name in reference.split("/")[1:]:
                each = member(each, name)
        if member(each, keyword):
            return each[keyword]
    return None


def _spelt(value: Any) -> str:
    """Return the value as JSON, in which true is not 1."""
    return json.dumps(value, sort_keys=True)
