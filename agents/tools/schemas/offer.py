"""A tool's schema in the narrow form that strict model providers take. The gate still checks the real one."""

import json
from functools import lru_cache
from typing import Any

from agents.tools.registry import RegisteredTool
from agents.tools.schemas.arguments import Schema
from agents.tools.schemas.dialects import standard_schema
from agents.tools.schemas.keywords import names_in, standard_types
from agents.tools.schemas.patterns import is_python_pattern

# Definitions that refer to each other can multiply when written out.
MAX_INLINED_REFERENCES = 200

_KEPT = ("title", "description", "default")
_KEPT_BY_TYPE = {
    "string": ("minLength", "maxLength"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "array": ("minItems", "maxItems"),
}
# Some provider refuses each of these, or some of its values. The model then reads it in the description.
_DESCRIBED = ("enum", "pattern", "format", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems")


@lru_cache(maxsize=2000)
def offered_schema(tool: RegisteredTool) -> dict[str, Any]:
    """An object with no `$schema`, `$ref`, `allOf` or `oneOf`, and no `anyOf` at the top.

    Every object in it has `properties`, every array has `items`, and no `type` is a list.
    """
    schema = standard_schema(tool.schema)
    return _SchemaSimplifier(schema.get("$defs", {})).simplify(schema, (), top=True)


class _SchemaSimplifier:
    def __init__(self, definitions: Schema) -> None:
        self._definitions = definitions
        self._inlined = 0

    def simplify(self, schema: Any, inside: tuple[str, ...], *, top: bool = False) -> Schema:
        """`inside` names the definitions that are being written out, so that a recursive one stops."""
        schema, inside = self._inline(schema, inside)
        if _branches(schema) and (top or schema.get("properties")):
            schema, inside = self._unite(schema, inside)

        notes = {key: schema[key] for key in _KEPT if key in schema}
        rules = {key: value for key, value in schema.items() if key not in (*_KEPT, "anyOf", "oneOf")}
        if _branches(schema):
            return notes | _any_of([self.simplify({"allOf": [rules, each]}, inside) for each in _branches(schema)])
        types = _types_of(schema)
        if len(types) > 1:
            return notes | _any_of([self.simplify(rules | {"type": each}, inside) for each in types])

        offered = _plain_rules(schema, types[0] if types else "")
        if types == ["object"]:
            offered |= self._object(schema, inside)
        elif types == ["array"]:
            offered |= self._array(schema, inside)
        return offered

    def _inline(self, schema: Any, inside: tuple[str, ...]) -> tuple[Schema, tuple[str, ...]]:
        """The schema with its `$ref` and `allOf` merged in, and `inside` with the definitions that took."""
        if not isinstance(schema, dict):
            return {}, inside
        merged = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
        if "const" in merged:
            merged["enum"] = [merged.pop("const")]
        parts = list(schema.get("allOf", ()))
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            target = self._definitions[name]
            if name not in inside and self._inlined < MAX_INLINED_REFERENCES:
                self._inlined += 1
                inside = (*inside, name)
                parts.append(target)
            elif isinstance(target, dict) and "type" in target:
                parts.append({"type": target["type"]})
        used = inside
        for part in parts:
            inlined, part_inside = self._inline(part, inside)
            merged = _merge(merged, inlined)
            used = tuple(dict.fromkeys((*used, *part_inside)))
        return merged, used

    def _unite(self, schema: Schema, inside: tuple[str, ...]) -> tuple[Schema, tuple[str, ...]]:
        """One object with the fields of every alternative, which requires what they all require."""
        choices: dict[str, list[Any]] = {}
        required_lists = []
        used = inside
        for each in _branches(schema):
            branch, branch_inside = self._inline(each, inside)
            if _branches(branch):
                branch, branch_inside = self._unite(branch, branch_inside)
            used = tuple(dict.fromkeys((*used, *branch_inside)))
            required_lists.append(branch.get("required", []))
            for name, field in branch.get("properties", {}).items():
                choices.setdefault(name, []).append(field)
        alternatives = {
            "properties": {name: {"anyOf": fields} for name, fields in choices.items()},
            "required": [name for name in required_lists[0] if all(name in each for each in required_lists)],
        }
        own = {key: value for key, value in schema.items() if key not in ("anyOf", "oneOf")}
        return _merge(own, alternatives), used

    def _object(self, schema: Schema, inside: tuple[str, ...]) -> Schema:
        fields: Schema = dict(schema.get("properties", {}))
        for name in schema.get("required", ()):
            fields.setdefault(name, {})
        properties = {name: self.simplify(field, inside) for name, field in fields.items() if field is not False}
        offered: Schema = {"properties": properties}
        required = [name for name in schema.get("required", ()) if name in properties]
        if required:
            offered["required"] = required
        # Said outright, since a provider that constrains its output reads silence as "no others".
        others = schema.get("additionalProperties", schema.get("unevaluatedProperties", not schema.get("properties")))
        if "patternProperties" in schema:
            others = True
        if isinstance(others, dict):
            others = self.simplify(others, inside) or True
        offered["additionalProperties"] = others
        return offered

    def _array(self, schema: Schema, inside: tuple[str, ...]) -> Schema:
        kinds = list(schema.get("prefixItems", ()))
        if isinstance(schema.get("items"), dict):
            kinds.append(schema["items"])
        return {"items": _any_of([self.simplify(each, inside) for each in kinds])}


def _branches(schema: Schema) -> list[Any]:
    return list(schema.get("anyOf") or schema.get("oneOf") or ())


def _any_of(choices: list[Schema]) -> Schema:
    distinct: list[Schema] = []
    for choice in choices:
        if choice not in distinct:
            distinct.append(choice)
    if not distinct or {} in distinct:
        return {}
    return distinct[0] if len(distinct) == 1 else {"anyOf": distinct}


def _merge(first: Schema, second: Schema) -> Schema:
    """The fields of both. Where they disagree on another rule, the first wins."""
    merged = second | first
    if "properties" in merged:
        merged["properties"] = dict(first.get("properties", {}))
        for name, field in second.get("properties", {}).items():
            if name in merged["properties"]:
                field = {"allOf": [merged["properties"][name], field]}
            merged["properties"][name] = field
    merged["required"] = names_in([*first.get("required", ()), *second.get("required", ())])
    return merged


def _types_of(schema: Schema) -> list[str]:
    """The types that it declares, or else those that its keywords imply."""
    if "type" in schema:
        return standard_types(schema["type"])
    if "properties" in schema:
        return ["object"]
    if "items" in schema or "prefixItems" in schema:
        return ["array"]
    return standard_types(["null" if each is None else type(each).__name__ for each in schema.get("enum", ())])


def _plain_rules(schema: Schema, kind: str) -> Schema:
    offered: Schema = {"type": kind} if kind else {}
    if kind == "null":
        return offered
    for key in (*_KEPT, *_KEPT_BY_TYPE.get(kind, ())):
        if key in schema:
            offered[key] = schema[key]
    if kind == "string":
        choices = [each for each in schema.get("enum", ()) if isinstance(each, str)]
        if choices:
            offered["enum"] = choices
        if "pattern" in schema and is_python_pattern(schema["pattern"]):
            offered["pattern"] = schema["pattern"]
    left_out = [key for key in _DESCRIBED if key in schema and key not in offered]
    if left_out:
        rules = ", ".join(f"{key}: {json.dumps(schema[key], ensure_ascii=False)}" for key in left_out)
        offered["description"] = f"{schema.get('description', '')} ({rules})".strip()
    return offered
