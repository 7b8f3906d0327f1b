"""MCP tools' schemas in every dialect: what the gate checks, and what a model is offered."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from agents.config.spec import McpServerSpec
from agents.tool_errors import BadArguments
from agents.tools.catalogue import catalogue
from agents.tools.schemas.offer import offered_schema

SERVER = McpServerSpec(name="s", command=("unused",))
INTEGER = {"type": "integer"}
TEXT = {"type": "string"}
POINT = {"type": "object", "properties": {"x": INTEGER}, "required": ["x"]}
TREE = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
DRAFTS = [
    None,
    "http://json-schema.org/draft-04/schema#",
    "http://json-schema.org/draft-06/schema#",
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2019-09/schema",
    "https://json-schema.org/draft/2020-12/schema",
    "urn:example:own-dialect",
]


def tool_with(schema):
    listed = {"name": "t", "description": "", "schema": schema, "read_only": False, "open_world": False}
    return catalogue([SERVER], {"s": [listed]})["s.t"]


def field(schema, good, bad, **beside):
    return {"properties": {"v": schema}, **beside}, {"v": good}, {"v": bad}


def text_like(pattern, good, bad):
    return field(TEXT | {"pattern": pattern}, good, bad)


# A schema, arguments that fit it, and arguments that do not.
CASES = {
    "exclusive flag": field({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 1, 0),
    "inclusive flag": field({"type": "number", "maximum": 5, "exclusiveMaximum": False}, 5, 6),
    "required flag": ({"properties": {"v": TEXT | {"required": True}}}, {"v": "a"}, {}),
    "required but unlisted": ({"required": ["v"]}, {"v": 1}, {}),
    "tuple": field({"type": "array", "items": [TEXT, INTEGER]}, ["a", 1], [1, "a"]),
    "closed tuple": field({"items": [TEXT], "additionalItems": False}, ["a"], ["a", "b"]),
    "bare array": field({"type": "array"}, [1, "a"], 1),
    "nullable": field(TEXT | {"enum": ["a"], "nullable": True}, None, "b"),
    "nullable reference": field({"$ref": "#/$defs/p", "nullable": True}, None, {}, **{"$defs": {"p": POINT}}),
    "unicode property": text_like(r"^\p{L}+$", "Zoë", "Zoë1"),
    "unicode script": text_like(r"^\p{Script=Greek}+$", "αβ", "ab"),
    "named group": text_like(r"^(?<c>\w)\k<c>$", "aa", "ab"),
    "hyphen after class": text_like(r"^[\w-.]+$", "a-b.c", "a b"),
    "code point": text_like(r"^\u{1F600}[^]$", "😀\n", "ab"),
    "broken pattern": text_like("(", "a", 1),
    "broken pattern under not": field(TEXT | {"not": {"pattern": "("}}, "a", 1),
    "unknown type": field({"type": "uuid", "maxLength": 2}, "ab", "abc"),
    "unknown types as choices": field({"oneOf": [{"type": "uuid"}, {"type": "date"}], "maxLength": 1}, "a", "ab"),
    "type by another name": field({"type": "Int"}, 1, "1"),
    "free-form object": field({"type": "object", "properties": {}}, {"any": 1}, 1),
    "object that says it is empty": field({"properties": {}, "additionalProperties": False}, {}, {"any": 1}),
    "no arguments": ({"type": "object"}, {}, {"v": 1}),
    "dependencies": ({"properties": {"a": {}, "b": {}}, "dependencies": {"a": ["b"]}}, {"a": 1, "b": 1}, {"a": 1}),
    "definition": field({"$ref": "#/definitions/p"}, {"x": 1}, {"x": 1, "y": 1}, definitions={"p": POINT}),
    "component": field({"$ref": "#/components/a~1b"}, {"x": 1}, {"x": "1"}, components={"a/b": POINT}),
    "anchor": field({"$ref": "#p"}, 1, "1", definitions={"p": INTEGER | {"id": "#p"}}),
    "reference into a tuple": field({"items": [INTEGER, {"$ref": "#/properties/v/items/0"}]}, [1, 2], [1, "2"]),
    "dangling reference": field({"$ref": "#/$defs/gone", "type": "integer"}, 1, "1"),
    "recursion": field({"$ref": "#/$defs/tree"}, {"kids": [{"kids": []}]}, {"kids": [1]}, **{"$defs": {"tree": TREE}}),
    "reference at the top": ({"$ref": "#/definitions/p", "definitions": {"p": POINT}}, {"x": 1}, {}),
    "extended definition": (
        {"$ref": "#/definitions/p", "properties": {"y": TEXT}, "definitions": {"p": POINT}},
        {"x": 1, "y": "a"},
        {"x": 1, "z": "a"},
    ),
    "all at the top": ({"allOf": [POINT, {"properties": {"y": TEXT}}]}, {"x": 1, "y": "a"}, {"y": "a"}),
    "choices at the top": ({"oneOf": [POINT, {"properties": {"y": TEXT}, "required": ["y"]}]}, {"y": "a"}, {}),
}


def assert_strict_providers_take(schema):
    refused = {"$schema", "$ref", "$defs", "allOf", "oneOf", "not", "const", "prefixItems", "exclusiveMinimum"}
    assert not refused & schema.keys()
    assert isinstance(schema.get("type", ""), str)
    assert ("properties" in schema) == (schema.get("type") == "object")
    assert ("items" in schema) == (schema.get("type") == "array")
    assert set(schema.get("required", ())) <= set(schema.get("properties", ()))
    assert all(isinstance(each, str) for each in schema.get("enum", ()))
    for each in (*schema.get("properties", {}).values(), *schema.get("anyOf", ())):
        assert_strict_providers_take(each)
    if "items" in schema:
        assert_strict_providers_take(schema["items"])


def checked_offer(tool):
    offered = offered_schema(tool)
    assert offered["type"] == "object"
    assert "anyOf" not in offered
    assert_strict_providers_take(offered)
    Draft202012Validator.check_schema(offered)
    return offered


@pytest.mark.parametrize(("schema", "good", "bad"), CASES.values(), ids=CASES)
def test_the_gate_checks_what_can_be_checked(schema, good, bad):
    tool = tool_with(schema)
    tool.arguments.check(good)
    with pytest.raises(BadArguments):
        tool.arguments.check(bad)


@pytest.mark.parametrize(("schema", "good", "bad"), CASES.values(), ids=CASES)
def test_the_offer_suits_strict_providers_and_allows_good_arguments(schema, good, bad):
    Draft202012Validator(checked_offer(tool_with(schema))).validate(good)


@pytest.mark.parametrize("draft", DRAFTS)
def test_the_declared_draft_makes_no_difference(draft):
    schema = CASES["exclusive flag"][0]
    assert tool_with(schema | {"$schema": draft}).schema == tool_with(schema).schema


def test_the_offer_writes_out_references_and_describes_what_it_leaves_out():
    size = {"type": "integer", "exclusiveMinimum": 0, "description": "Size."}
    tool = tool_with({"properties": {"v": {"$ref": "#/$defs/size"}}, "$defs": {"size": size}})
    assert offered_schema(tool)["properties"] == {"v": INTEGER | {"description": "Size. (exclusiveMinimum: 0)"}}


def test_definitions_that_multiply_give_a_bounded_offer():
    levels = {f"d{n}": {"properties": {key: {"$ref": f"#/$defs/d{n + 1}"} for key in "abc"}} for n in range(15)}
    assert len(str(offered_schema(tool_with({"$ref": "#/$defs/d0", "$defs": levels})))) < 50_000


KEYWORDS = st.sampled_from(
    [
        "type",
        "properties",
        "required",
        "items",
        "prefixItems",
        "anyOf",
        "oneOf",
        "allOf",
        "not",
        "if",
        "then",
        "$ref",
        "$id",
        "enum",
        "const",
        "nullable",
        "pattern",
        "minimum",
        "exclusiveMinimum",
        "minLength",
        "additionalProperties",
        "patternProperties",
        "dependencies",
        "description",
    ]
)
LEAVES = st.sampled_from([None, True, False, -1, 2, "object", "array", "string", "(", "#", "#/properties", "#/items"])
ANY_JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=4)
)


@settings(max_examples=60, deadline=None)
@given(st.dictionaries(KEYWORDS, ANY_JSON, max_size=4))
def test_no_schema_costs_a_tool_its_place_or_its_offer(schema):
    checked_offer(tool_with(schema))
    checked_offer(tool_with({"properties": {"v": schema}}))
