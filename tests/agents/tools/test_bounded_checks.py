import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from agents import ToolRegistry

VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.5, "", "a"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner, max_size=2),
    max_leaves=4,
)


async def is_taken(schema, value):
    async def take(value):
        return True

    registry = ToolRegistry()
    registry.register("take", take, {"properties": {"value": schema}})
    try:
        return await registry.dispatch("take", {"value": value})
    except ValueError:
        return False


@pytest.mark.parametrize("rule", [{"uniqueItems": True}, {"items": {"type": "string"}}, {"items": {"type": "number"}}])
@given(st.lists(VALUES, max_size=3))
async def test_the_quick_checks_agree_with_jsonschemas_own(rule, values):
    schema = {"type": "array", **rule}
    assert await is_taken(schema, values) == Draft202012Validator(schema).is_valid(values)


async def test_an_argument_that_a_pattern_would_take_years_over_is_refused():
    schema = {"type": "string", "pattern": "^(a|aa)+$"}
    assert [await is_taken(schema, text) for text in ("aaa", "a" * 200 + "!")] == [True, False]


@pytest.mark.parametrize("closed", ["additionalProperties", "unevaluatedProperties"])
async def test_so_is_a_name_that_a_pattern_would_take_years_over(closed):
    schema = {"patternProperties": {"^(a|aa)+$": {"type": "integer"}}, closed: False}
    values = [{"aa": 1}, {"aa": "1"}, {"b": 1}, {"a" * 200 + "!": 1}]
    assert [await is_taken(schema, value) for value in values] == [True, False, False, False]
