"""Redaction keeps what is declared safe and blanks the rest, so a new field is private until someone says otherwise."""

import copy
import functools
import json
from collections.abc import Callable, Collection
from typing import Annotated, Any, ClassVar, Self, TypeVar

from django.db import models
from pydantic import BaseModel, TypeAdapter

T = TypeVar("T")

_SAFE = object()
# For a field that no user, model, agent or tool can put words in. Records inside it are redacted in turn.
Safe = Annotated[T, _SAFE]


class StoredRecord(BaseModel):
    """A typed value inside a JSON column. A field that is not `Safe` needs a default, which redaction gives it."""

    def redacted(self) -> Self:
        safe = (*_safe_fields(type(self)), *self.also_safe())
        return type(self)(**{name: _redact_records(getattr(self, name)) for name in safe})

    def change_text(self, change: Callable[[Any], Any]) -> None:
        """Pass the value of each field that is not safe through `change`, here and in the records inside."""
        _change_fields(self, _safe_fields(type(self)), change)

    def also_safe(self) -> tuple[str, ...]:
        """The fields that are safe in this record, though not in every one."""
        return ()


class Redactable(models.Model):
    safe_fields: ClassVar[tuple[str, ...]]

    class Meta:
        abstract = True

    def withhold_text(self) -> None:
        """Blank this instance. It must not then be saved over a row that has its text."""
        safe = (*self.safe_fields, *self.also_safe())
        loaded = [field for field in self._meta.concrete_fields if field.attname not in self.get_deferred_fields()]
        for field in loaded:
            value = _redact_records(getattr(self, field.attname)) if field.name in safe else _blank(field)
            setattr(self, field.attname, value)

    def change_text(self, change: Callable[[Any], Any]) -> None:
        """Pass the value of each field that is not safe through `change`, here and in the records inside."""
        _change_fields(self, self.safe_fields, change)

    def also_safe(self) -> tuple[str, ...]:
        """The fields that are safe in this row, though not in every one."""
        return ()


@functools.cache
def _safe_fields(record: type[StoredRecord]) -> tuple[str, ...]:
    return tuple(name for name, field in record.model_fields.items() if _SAFE in field.metadata)


def _change_fields(holder: object, safe: Collection[str], change: Callable[[Any], Any]) -> None:
    for name, value in vars(holder).items():
        if value and type(value) in (str, dict, list) and name not in safe:
            vars(holder)[name] = change(value)
        elif type(value) is list:
            for record in value:
                if isinstance(record, StoredRecord):
                    record.change_text(change)


def _blank(field: "models.Field[Any, Any]") -> Any:
    """For a default that only the database has, Django's `get_default` returns a placeholder and not the value."""
    if field.db_default is not models.NOT_PROVIDED and not field.has_default():
        return copy.deepcopy(field.db_default)
    return field.get_default()


def _redact_records(value: Any) -> Any:
    if isinstance(value, list):
        return [_redact_records(each) for each in value]
    return value.redacted() if isinstance(value, StoredRecord) else value


class RecordsField(models.JSONField):
    """A JSON column that is read as `shape`, such as a list of `StoredRecord`s. To migrations it is a plain one."""

    def __init__(self, shape: Any, **options: Any) -> None:
        super().__init__(**options)
        self._adapter: TypeAdapter[Any] = TypeAdapter(shape)

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        return self._adapter.validate_python(json.loads(value) if isinstance(value, str) else value)

    def to_python(self, value: Any) -> Any:
        return self._adapter.validate_python(value)

    def get_prep_value(self, value: Any) -> Any:
        return self._adapter.dump_python(self.to_python(value))

    def value_to_string(self, obj: models.Model) -> Any:
        return self.get_prep_value(self.value_from_object(obj))

    def deconstruct(self) -> Any:
        name, _, args, options = super().deconstruct()
        return name, "django.db.models.JSONField", args, options

    def clone(self) -> Any:
        return models.JSONField(**self.deconstruct()[3])
