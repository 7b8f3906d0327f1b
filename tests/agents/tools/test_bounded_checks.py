import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator, validators

from agents import ToolRegistry
from agents.tool_errors import BadArguments
from agents.tools.schemas.arguments import ArgumentValidator
from agents.tools.schemas.bounded_checks import bounded_keywords, start_clock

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


# The timed engine soon finds that a name does not match this. Python's own would take years.
BACKTRACKING = {"patternProperties": {"^(a+)+$": {}}}


@pytest.mark.parametrize(
    "parts",
    [{"allOf": [BACKTRACKING]}, {"$ref": "#/$defs/part"}, {"if": {}, "then": BACKTRACKING}],
    ids=["allOf", "$ref", "then"],
)
def test_only_timed_patterns_decide_which_fields_a_subschema_covers(parts):
    validator = ArgumentValidator({**parts, "$defs": {"part": BACKTRACKING}})
    validator.check({"aaa": 1})
    with pytest.raises(BadArguments, match="'b' was unexpected"):
        validator.check({"aaa": 1, "b": 2})
    with pytest.raises(BadArguments, match="was unexpected"):
        validator.check({"a" * 60 + "!": 1})


NAMES = st.sampled_from(["a", "ab", "b", "c"])
RULES = st.sampled_from([True, False, {"type": "integer"}, {"type": "string"}])
OWN_KEYWORDS = {
    "properties": st.dictionaries(NAMES, RULES, max_size=2),
    "patternProperties": st.dictionaries(st.sampled_from(["^a", "b$"]), RULES, max_size=1),
    "additionalProperties": RULES,
}
PARTS = st.fixed_dictionaries({}, optional=OWN_KEYWORDS)
COMBINED = st.fixed_dictionaries(
    {"unevaluatedProperties": RULES, "$defs": st.fixed_dictionaries({"part": PARTS})},
    optional={
        "$ref": st.just("#/$defs/part"),
        "dependentSchemas": st.dictionaries(NAMES, PARTS, max_size=1),
        **dict.fromkeys(["if", "then", "else"], PARTS),
        **dict.fromkeys(["allOf", "anyOf", "oneOf"], st.lists(PARTS, min_size=1, max_size=2)),
    },
)


@given(COMBINED, st.lists(st.dictionaries(NAMES, st.sampled_from([1, "x"])), min_size=5, max_size=5))
def test_unevaluated_fields_are_judged_as_jsonschema_judges_them(schema, values):
    bounded = validators.extend(Draft202012Validator, bounded_keywords(Draft202012Validator.VALIDATORS))
    start_clock()
    for value in values:
        assert bounded(schema).is_valid(value) == Draft202012Validator(schema).is_valid(value), value
