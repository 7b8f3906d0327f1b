import pytest

from routing.policies.rules import bind_arguments

ITEM = {"properties": {"price": {"type": "number"}, "count": {"type": "integer", "default": 1}}}
REFERENCE = {"$ref": "#/$defs/item"}


@pytest.mark.parametrize("item", [ITEM, REFERENCE, {"anyOf": [REFERENCE, {"type": "null"}]}, {"allOf": [REFERENCE]}])
def test_a_nested_argument_gets_its_defaults_and_its_type_however_the_schema_reaches_it(item):
    schema = {"properties": {"item": item}, "$defs": {"item": ITEM}}
    assert repr(bind_arguments({"item": {"price": 100}}, schema)) == "{'item': {'count': 1, 'price': 100.0}}"


def test_defaults_are_not_guessed_among_several_objects_and_a_loop_of_references_ends():
    schema = {"anyOf": [ITEM, {"properties": {"name": {}}}, {"$ref": "#"}]}
    assert bind_arguments({"name": "x"}, schema) == {"name": "x"}
