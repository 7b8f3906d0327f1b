"""A form's `since` and `until`."""

from contextlib import suppress
from datetime import datetime
from typing import Any

from django import forms

from routing.support.moments import check_order, parse_moment


class MomentField(forms.CharField):
    def __init__(self, *, is_end: bool = False, **options: Any) -> None:
        super().__init__(required=False, **options)
        self._is_end = is_end

    def clean(self, value: Any) -> datetime | None:
        text = super().clean(value)
        try:
            return parse_moment(text, is_end=self._is_end) if text else None
        except ValueError as error:
            raise forms.ValidationError(f"This {error}.") from None


class MomentInput(forms.TextInput):
    """A picker of dates, or of times if the address holds one. Either kind would drop the other's value."""

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        context = super().get_context(name, value, attrs)
        widget = context["widget"]
        has_time = len(value or "") > len("2030-01-31")
        widget["type"] = "datetime-local" if has_time or (self.input_type != "date" and not value) else "date"
        if has_time:
            widget["attrs"]["step"] = "any"
            with suppress(ValueError):
                widget["value"] = f"{parse_moment(value):%Y-%m-%dT%H:%M:%S}".removesuffix(":00")
        return context


class PeriodForm(forms.Form):
    since = MomentField(label="From (UTC)", widget=MomentInput)
    until = MomentField(label="To (UTC)", is_end=True, widget=MomentInput)

    def clean(self) -> None:
        try:
            check_order(self.cleaned_data.get("since"), self.cleaned_data.get("until"))
        except ValueError as error:
            self.add_error("until", f"{str(error).capitalize()}.")
