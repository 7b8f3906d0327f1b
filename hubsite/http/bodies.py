"""Reads the JSON that a caller sends, and says what is wrong with it."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from agents.config.problems import describe, problems
from agents.support.text import did_you_mean, storable
from hubsite.http import bounded_json
from routing.errors import Invalid

Model = TypeVar("Model", bound=BaseModel)

# Putting more than this into words would take longer than finding them did.
MAX_PROBLEMS = 500


class ClosedBody(BaseModel):
    """Takes no field that it does not list."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_many_fields(cls, given: Any) -> Any:
        """Pydantic would make an error for each."""
        if isinstance(given, dict) and len(given) > MAX_PROBLEMS:
            raise ValueError(f"has {len(given):,} fields, and takes only {', '.join(cls.model_fields)}")
        return given


def parse(data: bytes | str, model: type[Model]) -> Model:
    return validate(load_object(data), model)


def load_object(data: bytes | str, *, max_fields: int | None = None) -> dict[str, Any]:
    """Parse a JSON object within the limits on any JSON. `max_fields` also limits its named fields, at any depth."""
    try:
        text = data if isinstance(data, str) else _decode(data)
        punctuation = bounded_json.punctuation_of(text.encode(errors="replace"))
        parsed = require_object(bounded_json.loads(text, punctuation))
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON: {error}") from None
    if max_fields is not None and punctuation.count(b":") > max_fields:
        raise Invalid(f"The body has more than {max_fields:,} named fields, which is the limit.")
    return parsed


def _decode(data: bytes) -> str:
    """As `json.loads` would. The limits must see the same text as the parser, whatever its encoding."""
    return data.decode(json.detect_encoding(data), "surrogatepass")


def require_object(parsed: Any) -> dict[str, Any]:
    if not isinstance(parsed, dict):
        raise Invalid("The body must be a JSON object.")
    return parsed


def validate(parsed: dict[str, Any], model: type[Model]) -> Model:
    try:
        return model.model_validate(parsed)
    except ValidationError as error:
        if error.error_count() > MAX_PROBLEMS:
            raise Invalid(f"The body has {error.error_count():,} fields that are unknown or invalid.") from None
        found = []
        for location, message in list(problems(error))[:5]:
            if message == "unknown field":
                message += did_you_mean(str(location[-1]), model.model_fields)
            found.append(describe((location, message)))
        raise Invalid(storable("; ".join(found))[:1000]) from None
