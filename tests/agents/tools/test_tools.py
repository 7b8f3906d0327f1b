import datetime
import math
from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import Field

from agents import ToolRegistry


def order(
    item: str, amount: Annotated[float, Field(gt=0)], count: int = 1, tags: list[Literal["a", "b"]] | None = None
):
    return item, amount, count, tags


@pytest.fixture(scope="module")
def registry():
    registry = ToolRegistry()
    registry.register("order", order)
    registry.register("add", lambda a, b: a + b, {"a", "b"})
    nested = {
        "properties": {"to": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}}
    }
    registry.register("ship", lambda to: to, nested)
    return registry


def test_dispatch_returns_what_the_function_returns(registry):
    assert registry.dispatch("add", {"a": 1, "b": 2}) == 3
    assert registry.dispatch("order", {"item": "x", "amount": 100}) == ("x", 100, 1, None)


async def test_an_async_tool_gives_an_awaitable():
    async def greet(name: str):
        return f"hi {name}"

    (registry := ToolRegistry()).register("greet", greet)
    assert await registry.dispatch("greet", {"name": "you"}) == "hi you"


def test_an_unknown_tool_is_a_key_error(registry):
    with pytest.raises(KeyError, match='did you mean "order"'):
        registry.dispatch("ordre", {})


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("add", {"a": 1}, 'missing argument "b"'),
        ("add", {"a": 1, "b": 2, "c": 3}, 'unexpected argument "c"'),
        ("add", [1, 2], "must be a JSON object"),
        ("order", {"item": "x", "amont": 1}, 'did you mean "amount"'),
        ("order", {"item": "x", "amount": "100"}, 'argument "amount"'),
        ("order", {"item": "x", "amount": True}, 'argument "amount"'),
        ("order", {"item": "x", "amount": math.nan}, 'argument "amount" must be a finite'),
        ("order", {"item": "x", "amount": 0}, 'argument "amount"'),
        ("order", {"item": "x", "amount": 1, "count": 1.0}, 'argument "count"'),
        ("order", {"item": "x", "amount": 1, "tags": ["c"]}, 'argument "tags'),
        ("order", {"item": "\x00", "amount": 1}, 'argument "item" contains a NUL'),
        ("ship", {"to": {"city": "a", "zip": 1}}, 'unexpected argument "zip" in "to"'),
        ("ship", {"to": {}}, "'city' is a required"),
    ],
)
def test_a_bad_argument_is_a_value_error_that_names_it(registry, name, args, message):
    with pytest.raises(ValueError, match=message):
        registry.dispatch(name, args)


def test_a_schema_is_never_fetched(upstream):
    (registry := ToolRegistry()).register("t", lambda a: a, {"properties": {"a": {"$ref": f"{upstream.url}/schema"}}})
    with pytest.raises(ValueError, match="cannot be checked"):
        registry.dispatch("t", {"a": 1})


def test_a_signature_that_would_need_conversion_is_refused():
    def remind(when: datetime.date): ...

    with pytest.raises(TypeError, match='parameter "when"'):
        ToolRegistry().register("remind", remind)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["a", "b", "c", "100", 1.0, 5])
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(st.text(max_size=1), SCALARS, max_size=1)
GOOD = st.fixed_dictionaries({"item": st.just("x"), "amount": st.just(2.5)}, optional={"count": st.just(2)})
CHANGES = st.dictionaries(st.sampled_from(["item", "amount", "count", "tags", "extra"]), VALUES, max_size=2)


@settings(max_examples=500)
@given(GOOD, CHANGES, st.sampled_from([None, None, None, "item", "amount"]))
def test_arguments_reach_the_function_exactly_when_they_are_valid(registry, good, changes, dropped):
    args = {name: value for name, value in (good | changes).items() if name != dropped}
    amount, tags = args.get("amount"), args.get("tags")
    valid = (
        "extra" not in args
        and type(args.get("item")) is str
        and (type(amount) in (int, float) and 0 < amount < math.inf)
        and type(args.get("count", 1)) is int
        and (tags is None or (type(tags) is list and all(tag in ("a", "b") for tag in tags)))
    )
    try:
        reached = bool(registry.dispatch("order", args))
    except ValueError:
        reached = False
    assert reached == valid


def test_a_generator_is_not_a_tool():
    def rows():
        yield 1

    with pytest.raises(TypeError, match="not yield"):
        ToolRegistry().register("rows", rows)
