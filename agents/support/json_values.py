"""These read JSON of a shape that nobody has checked. A value of the wrong type counts as an empty one."""

from typing import Any


def member(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else None


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else ""
