"""Finds what a `$ref` points to within its own schema. Nothing is ever fetched."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote


def nested_objects(value: Any) -> Iterator[dict[str, Any]]:
    """Every JSON object in `value`, outermost first."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from nested_objects(each)


def schema_id(schema: dict[str, Any]) -> str:
    """Its `$id`, which draft 4 calls `id`."""
    found = schema.get("$id", schema.get("id"))
    return found.removesuffix("#") if isinstance(found, str) else ""


def find_reference(reference: str, root: dict[str, Any]) -> Any:
    """The part of `root` that a pointer, an anchor or an id names, or None."""
    address, _, fragment = reference.partition("#")
    document = _find_document(address, root)
    if not fragment:
        return document
    if fragment.startswith("/"):
        return _follow_pointer(unquote(fragment), document)
    for each in nested_objects(document):
        if fragment in (each.get("$anchor"), each.get("$dynamicAnchor")) or schema_id(each) == f"#{fragment}":
            return each
    return None


def _find_document(address: str, root: dict[str, Any]) -> Any:
    if not address:
        return root
    for each in nested_objects(root):
        own = schema_id(each)
        if own and (own == address or own.endswith(f"/{address}") or address.endswith(f"/{own}")):
            return each
    return None


def _follow_pointer(pointer: str, value: Any) -> Any:
    for step in pointer.split("/")[1:]:
        if isinstance(value, list):
            value = {str(index): each for index, each in enumerate(value)}
        if not isinstance(value, dict):
            return None
        value = value.get(step.replace("~1", "/").replace("~0", "~"))
    return value
