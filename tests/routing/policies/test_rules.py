import pytest

from agents.base import Caller
from agents.marks import Marks
from agents.tools.registry import ToolRegistry
from routing.models.records import RouteRecord
from routing.policies import mentions
from routing.policies.rules import bind_arguments, call_facts, shape_of_facts
from routing.policies.shapes import type_of

ITEM = {"properties": {"price": {"type": "number"}, "count": {"type": "integer", "default": 1}}}
REFERENCE = {"$ref": "#/$defs/item"}


@pytest.mark.parametrize("item", [ITEM, REFERENCE, {"anyOf": [REFERENCE, {"type": "null"}]}, {"allOf": [REFERENCE]}])
def test_a_nested_argument_gets_its_defaults_and_its_type_however_the_schema_reaches_it(item):
    schema = {"properties": {"item": item}, "$defs": {"item": ITEM}}
    assert repr(bind_arguments({"item": {"price": 100}}, schema)) == "{'item': {'count': 1, 'price': 100.0}}"


def test_defaults_are_not_guessed_among_several_objects_and_a_loop_of_references_ends():
    schema = {"anyOf": [ITEM, {"properties": {"name": {}}}, {"$ref": "#"}]}
    assert bind_arguments({"name": "x"}, schema) == {"name": "x"}


def test_a_default_that_leads_back_to_itself_is_filled_in_once():
    schema = {"properties": {"limit": {"default": 5}, "or_else": {"$ref": "#", "default": {}}}}
    assert bind_arguments({"limit": 1}, schema) == {"limit": 1, "or_else": {"limit": 5}}


def test_a_call_has_exactly_the_facts_that_are_declared_and_of_their_types():
    def compare(value, shape):
        assert shape.may_be(type_of(value))
        if shape.closed:
            assert value.keys() == shape.fields.keys()
            for name, field in shape.fields.items():
                compare(value[name], field)

    tools = ToolRegistry()
    tools.register("pay", print, {"amount"})
    compare(
        call_facts(
            tools["pay"], {"amount": 5}, "orders", Caller("shop", "key"), RouteRecord(), Marks.from_source("find")
        ),
        shape_of_facts(),
    )


def test_a_condition_that_spells_a_name_in_bytes_is_left_for_a_person_to_rewrite():
    assert mentions.renamed('bytes(agent) == b"old"', mentions.AGENT, "old", "new") is None
