"""Rewrites a tool's schema, in any dialect, as valid JSON Schema 2020-12.

Every rule that can be understood is kept. One that cannot is left for the tool to check.
"""

import re
from typing import Any

from agents.tools.schemas.arguments import Schema
from agents.tools.schemas.keywords import ANNOTATIONS, CONSTRAINTS, is_usable, names_in, standard_types
from agents.tools.schemas.patterns import is_python_pattern
from agents.tools.schemas.references import find_reference, schema_id

MAX_SCHEMA_DEPTH = 40

_REFERENCES = ("$ref", "$recursiveRef", "$dynamicRef")
_SUBSCHEMAS = ("additionalProperties", "unevaluatedProperties", "unevaluatedItems", "propertyNames", "contains")


def standard_schema(schema: Any) -> Schema:
    """An object schema in which each `$ref` is `#/$defs/NAME` and has a target."""
    if not isinstance(schema, dict):
        return {"type": "object"}
    converter = _SchemaConverter(schema)
    standard = converter.convert(schema | {"type": "object", "nullable": False}, schema, 0)
    if converter.definitions:
        standard["$defs"] = converter.definitions
    return dict(standard)


class _SchemaConverter:
    def __init__(self, root: Schema) -> None:
        self.definitions: Schema = {}
        self._root = root
        self._names: dict[int, str] = {}
        # Rules left out so far, and the definitions that lack one. See `_conditions`.
        self._omissions = 0
        self._incomplete: set[str] = set()

    def convert(self, schema: Any, document: Schema, depth: int) -> Any:
        """`document` is the nearest enclosing schema with an id, which references are relative to."""
        if isinstance(schema, bool):
            return schema
        if isinstance(schema, str):
            schema = {"type": schema}
        if not isinstance(schema, dict) or depth > MAX_SCHEMA_DEPTH:
            self._omissions += 1
            return {}
        if schema_id(schema) and not schema_id(schema).startswith("#"):
            document = schema
        standard = self._plain_keywords(_numeric_bounds(schema))
        for part in (self._reference, self._subschemas, self._fields, self._items, self._conditions):
            standard |= part(schema, document, depth + 1)
        if schema.get("nullable") is True:
            return _or_null(standard)
        return standard

    def _plain_keywords(self, schema: Schema) -> Schema:
        standard: Schema = {}
        if "type" in schema:
            types = standard_types(schema["type"])
            if types:
                standard["type"] = types[0] if len(types) == 1 else types
            else:
                self._omissions += 1
        for keyword, value in schema.items():
            if keyword in (*CONSTRAINTS, *ANNOTATIONS) and is_usable(keyword, value):
                standard[keyword] = value
            elif keyword in CONSTRAINTS:
                self._omissions += 1
        return standard

    def _reference(self, schema: Schema, document: Schema, depth: int) -> Schema:
        references = [schema[keyword] for keyword in _REFERENCES if isinstance(schema.get(keyword), str)]
        if not references:
            return {}
        target = find_reference(references[0], document)
        if target is None:
            target = find_reference(references[0], self._root)
        if target is None:
            self._omissions += 1
            return {}
        if id(target) not in self._names:
            self._define(references[0], target, document, depth)
        name = self._names[id(target)]
        if name in self._incomplete:
            self._omissions += 1
        return {"$ref": f"#/$defs/{name}"}

    def _define(self, reference: str, target: Any, document: Schema, depth: int) -> None:
        name = re.sub(r"\W", "", reference.rpartition("/")[2], flags=re.ASCII) or "root"
        while name in self._names.values():
            name += "_"
        self._names[id(target)] = name
        before = self._omissions
        self.definitions[name] = self.convert(target, document, depth)
        if self._omissions > before:
            self._incomplete.add(name)

    def _subschemas(self, schema: Schema, document: Schema, depth: int) -> Schema:
        return {key: self.convert(schema[key], document, depth) for key in _SUBSCHEMAS if key in schema}

    def _fields(self, schema: Schema, document: Schema, depth: int) -> Schema:
        standard: Schema = {}
        required = names_in(schema.get("required"))
        if "properties" in schema:
            standard["properties"] = {}
        for name, field in _mapping(schema, "properties").items():
            standard["properties"][name] = self.convert(field, document, depth)
            if isinstance(field, dict) and field.get("required") is True:
                required.append(name)
        if required:
            standard["required"] = names_in(required)

        for pattern, field in _mapping(schema, "patternProperties").items():
            if is_python_pattern(pattern):
                standard.setdefault("patternProperties", {})[pattern] = self.convert(field, document, depth)
            else:  # any name may be one that it allows
                self._omissions += 1
                standard["additionalProperties"] = True

        for keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
            for name, needs in _mapping(schema, keyword).items():
                if isinstance(needs, list):
                    standard.setdefault("dependentRequired", {})[name] = names_in(needs)
                else:
                    standard.setdefault("dependentSchemas", {})[name] = self.convert(needs, document, depth)
        return standard

    def _items(self, schema: Schema, document: Schema, depth: int) -> Schema:
        leading = schema.get("prefixItems")
        rest = schema.get("items")
        if isinstance(rest, list):  # a tuple, as drafts before 2020-12 write it
            leading = rest
            rest = schema.get("additionalItems")
        standard: Schema = {}
        if leading and isinstance(leading, list):
            standard["prefixItems"] = [self.convert(each, document, depth) for each in leading]
        if rest is not None:
            standard["items"] = self.convert(rest, document, depth)
        return standard

    def _conditions(self, schema: Schema, document: Schema, depth: int) -> Schema:
        """Under `oneOf`, `not` and `if`, leaving a rule out would refuse good arguments, so those give way."""
        standard: Schema = {}
        for keyword in ("allOf", "anyOf", "oneOf"):
            if schema.get(keyword) and isinstance(schema[keyword], list):
                before = self._omissions
                branches = [self.convert(each, document, depth) for each in schema[keyword]]
                if keyword == "oneOf" and self._omissions > before:
                    standard.setdefault("anyOf", branches)
                else:
                    standard[keyword] = branches
        for keyword in ("not", "if"):
            if keyword in schema:
                before = self._omissions
                condition = self.convert(schema[keyword], document, depth)
                if self._omissions == before:
                    standard[keyword] = condition
        for keyword in ("then", "else"):
            if keyword in schema:
                standard[keyword] = self.convert(schema[keyword], document, depth)
        if "then" in standard or "else" in standard:
            return _without_dangling_branches(standard)
        return standard


def _without_dangling_branches(conditions: Schema) -> Schema:
    """Where the `if` was left out, require the arguments to fit either `then` or `else`."""
    if "if" not in conditions:
        either = [conditions.pop("then", {}), conditions.pop("else", {})]
        conditions.setdefault("allOf", []).append({"anyOf": either})
    return conditions


def _mapping(schema: Schema, keyword: str) -> Schema:
    found = schema.get(keyword)
    return found if isinstance(found, dict) else {}


def _numeric_bounds(schema: Schema) -> Schema:
    """In draft 4 and OpenAPI, `exclusiveMinimum` is a flag on `minimum`."""
    schema = dict(schema)
    for exclusive, inclusive in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(schema.get(exclusive), bool):
            is_exclusive = schema.pop(exclusive)
            if is_exclusive and inclusive in schema:
                schema[exclusive] = schema.pop(inclusive)
    return schema


def _or_null(schema: Schema) -> Schema:
    """What OpenAPI's `nullable` means."""
    if any(keyword in schema for keyword in ("$ref", "allOf", "anyOf", "oneOf", "const")):
        notes = {keyword: schema.pop(keyword) for keyword in ANNOTATIONS if keyword in schema}
        return notes | {"anyOf": [schema, {"type": "null"}]}
    if "type" in schema:
        schema["type"] = names_in([*standard_types(schema["type"]), "null"])
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema
