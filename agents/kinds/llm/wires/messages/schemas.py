"""The Messages API enforces only a part of JSON Schema in a reply's format, and refuses the rest."""

import json
from typing import Any

from agents.support.json_values import as_object

_ENFORCED = ("type", "enum", "const", "required", "$ref", "title", "description", "default")
_BY_NAME = ("properties", "$defs", "definitions")
_ALTERNATIVES = {"anyOf": "anyOf", "oneOf": "anyOf", "allOf": "allOf"}
_MAX_DEPTH = 50


def enforceable(schema: Any, depth: int = 0) -> Any:
    """Return the schema with every object closed, and with the other keywords in descriptions for the model to read."""
    if not isinstance(schema, dict) or depth > _MAX_DEPTH:
        return schema
    kept: dict[str, Any] = {}
    described = {}
    for keyword, value in schema.items():
        if keyword in _ENFORCED:
            kept[keyword] = value
        elif keyword in _BY_NAME:
            kept[keyword] = {name: enforceable(each, depth + 1) for name, each in as_object(value).items()}
        elif keyword in _ALTERNATIVES and isinstance(value, list):
            kept[_ALTERNATIVES[keyword]] = [enforceable(each, depth + 1) for each in value]
        elif keyword == "items":
            kept[keyword] = enforceable(value, depth + 1)
        elif keyword not in ("additionalProperties", "$schema"):
            described[keyword] = value
    if schema.get("type") == "object" or "properties" in schema:
        kept["additionalProperties"] = False
    if described:
        kept["description"] = f"{kept.get('description', '')} {json.dumps(described)}".strip()
    return kept
