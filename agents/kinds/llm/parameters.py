"""The parameters of one request to a model: who set each, and what may be done about one that is refused."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from agents.kinds.llm.transcript import Json

# One parameter with two spellings.
TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")

# For a caller's value that was refused, one that any model which takes the parameter would accept.
_ORDINARY_VALUES: Json = {
    "temperature": 0.5,
    "top_p": 0.9,
    "frequency_penalty": 0.1,
    "presence_penalty": 0.1,
    "seed": 1,
    "stop": ["END"],
    "max_tokens": 256,
    "max_completion_tokens": 256,
}
# No effort is taken by every model, so each of these is judged by itself.
_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh")
_ONLY_WITH_TOOLS = ("tool_choice", "parallel_tool_calls")


class RequestParameters:
    """A caller's go over the operator's, and those over the hub's defaults. The operator's None is never sent."""

    def __init__(
        self,
        defaults: Mapping[str, Any],
        configured: Mapping[str, Any],
        callers: Mapping[str, Any],
        *,
        has_tools: bool,
        may_respell: bool,
    ) -> None:
        # The caller's parameters that are not sent.
        self.ignored: list[str] = []
        # Those of the operator's that the model refused.
        self.refused_configured: list[str] = []
        # What a model refuses may depend on what it is sent with.
        self._configured = dict(configured)
        self._has_tools = has_tools
        self._own = {name: value for name, value in overlay(defaults, configured).items() if value is not None}
        self._callers = dict(callers)
        self._respelt = not may_respell
        if not has_tools:
            self._own = {name: value for name, value in self._own.items() if name not in _ONLY_WITH_TOOLS}
            self.leave_out(_ONLY_WITH_TOOLS)
        for name in list(self._callers):
            if name in configured and configured[name] is None:
                self.adapt(name)

    def values(self) -> Json:
        return overlay(self._own, self._callers)

    def leave_out(self, names: Collection[str]) -> None:
        """Drop these from every layer."""
        for name in [*self._callers, *self._own]:
            if name in names:
                self.adapt(name)

    def is_hubs_own(self, name: str) -> bool:
        return name not in self._callers and name not in self._configured

    def drop_default_limit(self) -> None:
        for name in TOKEN_LIMITS:
            self._own.pop(name, None)

    def set_tool_choice(self, choice: str | None) -> None:
        self._own.pop("tool_choice", None)
        if choice and self._has_tools:
            self._own["tool_choice"] = choice

    def adaptable(self) -> list[str]:
        """The names that `adapt` can still do something about."""
        return [name for name in self.values() if self._can_adapt(name)]

    def adapt(self, name: str) -> None:
        """Respell or drop a parameter. A caller's token limit and `response_format` are never dropped."""
        if not self._can_adapt(name):
            return
        layer = self._callers if name in self._callers else self._own
        if name in TOKEN_LIMITS and not self._respelt:
            self._respelt = True
            other = TOKEN_LIMITS[1 - TOKEN_LIMITS.index(name)]
            limit = layer.pop(name)
            layer.setdefault(other, limit)
        elif name in layer:
            del layer[name]
            if layer is self._callers:
                self.ignored.append(name)
            elif name in self._configured:
                self.refused_configured.append(name)

    def valid_value(self, name: str) -> Any:
        """A value whose refusal says something about the model, or None if there is no such value."""
        if name not in self._callers and name not in TOKEN_LIMITS:
            return self._own.get(name)
        if name == "reasoning_effort":
            return self._callers[name] if self._callers[name] in _EFFORTS else None
        return _ORDINARY_VALUES.get(name)

    def question(self, name: str) -> str:
        """Return the key for "does the model take this parameter?". It holds nothing that a caller chooses freely."""
        value = self.valid_value(name)
        if name == "response_format" and isinstance(value, dict):  # the router's schema lists the caller's agents
            value = value.get("type")
        return json.dumps([self._configured, self._has_tools, name, value], sort_keys=True)

    def values_to_test(self, name: str) -> Json:
        """Return the parameters that test `name` with its valid value, and with nothing of the caller's.

        A token limit is tested by itself.
        """
        if name in TOKEN_LIMITS:
            return {name: self.valid_value(name)}
        values = {each: value for each, value in self._own.items() if each not in TOKEN_LIMITS}
        if name in self._callers:
            values[name] = self.valid_value(name)
        return values

    def would_lose_limit(self, name: str) -> bool:
        """Return whether adapting a token limit that the model takes could leave the request without one.

        A server ignores a spelling that it does not know.
        """
        return name in TOKEN_LIMITS and (name in self._callers or self._respelt)

    def _can_adapt(self, name: str) -> bool:
        if name in self._callers:
            return name != "response_format" and not (name in TOKEN_LIMITS and self._respelt)
        return name != "provider"  # at OpenRouter it says where the data may go


def take_limit(parameters: Json) -> Any:
    """Remove the token limit, however it is spelt, and return it."""
    limits = [parameters.pop(name, None) for name in TOKEN_LIMITS]
    return next(filter(None, limits), None)


def overlay(under: Mapping[str, Any], over: Mapping[str, Any]) -> Json:
    """A token limit in `over` replaces that in `under`, however either is spelt."""
    sets_limit = any(over.get(name) is not None for name in TOKEN_LIMITS)
    kept = {name: value for name, value in under.items() if value is None or not (sets_limit and name in TOKEN_LIMITS)}
    return kept | dict(over)
