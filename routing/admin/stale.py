"""Refuses a form that would undo what someone else has changed since it was opened.

The page carries a fingerprint of each value that it showed. A refused form keeps what was typed, shows the other
person's values in the fields that were left alone, and can then be saved.

The fingerprints must describe what the fields began with, so the browser may not fill those from an earlier load.
"""

import hashlib
import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.contrib.admin.widgets import RelatedFieldWidgetWrapper
from django.db import models
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html

from agents.support.text import excerpt

SHOWN = "_shown"
QUOTED_CHARS = 500
# For each field of a form that edits stored values. `hub/restore-typing.js` lifts it when that is safe.
NOT_RESTORED = {"autocomplete": "off", "data-shows-stored": ""}


class RefusesStaleEdits(admin.ModelAdmin[Any]):
    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        form = super().get_form(request, obj, change=change, **kwargs)
        if obj is not None:
            return type(form.__name__, (StaleCheck, form), {})
        if SHOWN in request.POST:
            return type(form.__name__, (Deleted, form), {})
        return form

    def get_formsets_with_inlines(self, request: HttpRequest, obj: Any = None) -> Iterator[Any]:
        for formset, inline in super().get_formsets_with_inlines(request, obj):
            formset.form = type(formset.form.__name__, (StaleCheck, formset.form), {})
            yield formset, inline

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, form_url: str = "", extra_context: Any = None
    ) -> HttpResponse:
        """What was typed for a row that has since been deleted comes back in the form for a new one."""
        is_gone = object_id and SHOWN in request.POST and not self.get_object(request, unquote(object_id))
        if is_gone and self.has_add_permission(request):
            object_id = None
            form_url = reverse(f"admin:{self.opts.app_label}_{self.opts.model_name}_add")
        return super().changeform_view(request, object_id, form_url, extra_context)


class Deleted(forms.BaseForm):
    def full_clean(self) -> None:
        super().full_clean()
        self.add_error(
            None,
            "Nothing was saved, because someone else deleted this while your form was open. "
            "What you typed is still here, and saving again adds it as new.",
        )


class StaleCheck(forms.BaseForm):
    """A form may list as `merged_fields` those in which saving keeps both people's changes."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._refreshed: set[str] = set()
        super().__init__(*args, **kwargs)
        merged = getattr(self, "merged_fields", ())
        # Taken now, since validating writes what was typed into the instance.
        self._stored = {
            name: _fingerprint(field, self.get_initial_for_field(field, name))
            for name, field in self.fields.items()
            if name not in merged and not field.widget.is_hidden and not field.disabled
        }

    def __getitem__(self, name: str) -> forms.BoundField:
        bound = super().__getitem__(name)
        _forbid_restoring(bound.field.widget)  # here, because a formset adds its "delete" box later
        if name in self._refreshed:
            return StoredValue(self, bound.field, name)
        return bound

    def shown_input(self) -> str:
        pairs = " ".join(f"{name}={fingerprint}" for name, fingerprint in self._stored.items())
        return format_html('<input type="hidden" name="{}" value="{}">', self.add_prefix(SHOWN), pairs)

    def full_clean(self) -> None:
        super().full_clean()
        pairs = self.data.get(self.add_prefix(SHOWN), "").split()
        shown = dict(pair.partition("=")[::2] for pair in pairs)
        labels = []
        for name, stored in self._stored.items():
            if shown.get(name, stored) == stored:
                continue
            typed = self._typed_fingerprint(name)
            if typed == stored:
                continue
            labels.append(str(self[name].label))
            if typed == shown[name]:
                self._refreshed.add(name)
                self.errors.pop(name, None)
                self.add_error(name, "Someone else changed this. It now shows their value.")
            else:
                theirs = _in_words(self[name])
                self.add_error(name, f"Someone else changed this to {theirs}. Saving again replaces that with yours.")
        if labels:
            self.add_error(
                None,
                f"Nothing was saved, because someone else changed this while your form was open: {', '.join(labels)}. "
                "What you typed is still here. Check it, and save again.",
            )

    def _typed_fingerprint(self, name: str) -> str:
        bound = self[name]
        try:
            return _fingerprint(bound.field, bound.field.clean(bound.data))
        except forms.ValidationError:  # such as a choice that has been removed since
            return _fingerprint(bound.field, bound.data)


class StoredValue(forms.BoundField):
    """Shows what is stored, in a form whose other fields show what was sent."""

    def value(self) -> Any:
        return self.field.prepare_value(self.initial)


def _forbid_restoring(widget: forms.Widget) -> None:
    if isinstance(widget, RelatedFieldWidgetWrapper):
        widget = widget.widget
    widget.attrs.update(NOT_RESTORED)


def _fingerprint(field: forms.Field, value: Any) -> str:
    plain = _plain(value)
    if plain and isinstance(field, forms.MultipleChoiceField | forms.ModelMultipleChoiceField):
        plain = sorted(plain)
    return hashlib.sha256(json.dumps(plain, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    """Return the value in a form that is the same whether it is stored, or sent back unchanged by a browser."""
    if isinstance(value, models.Model):
        return str(value.pk)
    if isinstance(value, list | tuple | models.QuerySet):
        return [_plain(each) for each in value] or ""
    if isinstance(value, dict):
        return value or ""
    if isinstance(value, datetime):
        return int(value.timestamp())
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip()


def _in_words(bound: forms.BoundField) -> str:
    value = bound.initial
    if isinstance(value, bool):
        return "on" if value else "off"
    if value in bound.field.empty_values:
        return "nothing"
    if isinstance(bound.field, forms.ModelChoiceField) and not isinstance(value, list):
        value = bound.field.to_python(value)
    elif isinstance(value, list):
        value = ", ".join(map(str, value))
    elif isinstance(value, dict):
        value = json.dumps(value, ensure_ascii=False)
    return f"“{excerpt(str(value), QUOTED_CHARS)}”"
