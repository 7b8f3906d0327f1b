"""A parameter of type `Caller` is in no schema, and no call can give it."""

from functools import partial
from typing import Annotated

import pytest

from agents import Caller, ToolRegistry

ANN = Caller("ann", kind="login", pk=1)


def plain(days: int, who: Caller):
    return days, who


def quoted(days: int, *, who: "Caller | None" = None):
    return days, who


def annotated(days: int, who: Annotated[Caller, "the asker"]):
    return days, who


def unresolvable(days: "NoSuchType", who: "Caller"):  # noqa: F821
    return days, who


class Leave:
    def __call__(self, days, who: Caller):
        return days, who


OPEN = {"properties": {"days": {}}, "additionalProperties": True}
CASES = [
    *((function, args) for function in (plain, quoted, annotated) for args in (None, {"days"}, OPEN)),
    *((function, {"days"}) for function in (unresolvable, Leave(), partial(quoted))),
]


@pytest.mark.parametrize(("function", "args"), CASES)
def test_it_is_filled_and_can_be_neither_seen_nor_set(function, args):
    tools = ToolRegistry()
    tools.register("leave", function, args)
    assert list(tools["leave"].schema["properties"]) == ["days"]
    assert tools.dispatch("leave", {"days": 2}, caller=ANN) == (2, ANN)
    assert tools.dispatch("leave", {"days": 2})[1].kind == "terminal"
    with pytest.raises(ValueError, match='"who" is not an argument'):
        tools.dispatch("leave", {"days": 2, "who": "bob"}, caller=ANN)


def test_args_that_name_it_are_refused_with_the_fix():
    with pytest.raises(TypeError, match="leave it out of args"):
        ToolRegistry().register("leave", plain, {"days", "who"})
