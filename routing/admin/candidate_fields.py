"""An agent's candidate is one field of its form, with an input for each thing that it may change."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from pydantic import ValidationError

from agents.config.problems import describe, problems
from agents.config.spec import CandidateSpec, Price
from agents.support.text import storable

# No provider can have this name.
_DEFAULT_PROVIDER = "(default)"
_LABELS = {
    "prompt": "System prompt",
    "model": "Model",
    "provider": "Provider",
    "parameters": "Parameters",
    "input": "Input price",
    "output": "Output price",
    "cached_input": "Cached input price",
    "cache_write": "Cache write price",
    "share": "Share, from 0 to 1",
}


class Typed(dict[str, str]):
    """This is the text of each input, as opposed to a stored candidate."""


class CandidateWidget(forms.Widget):
    use_fieldset = True
    providers: Iterable[str] = ()

    class Media:
        css = {"all": ["hub/candidate-inputs.css"]}

    def id_for_label(self, id_: str) -> str:
        return ""

    def value_from_datadict(self, data: Mapping[str, Any], files: Any, name: str) -> Typed:
        return Typed({part: data.get(f"{name}_{part}", "") for part in _LABELS})

    def value_omitted_from_data(self, data: Mapping[str, Any], files: Any, name: str) -> bool:
        return False

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        rows = []
        for part, label in _LABELS.items():
            input_id = f"id_{name}_{part}"
            html = self._input(part).render(f"{name}_{part}", storable(value[part]), self.attrs | {"id": input_id})
            rows.append((part, input_id, label, html))
        inputs = format_html_join("", '<div class="candidate-{}"><label for="{}">{}</label>{}</div>', rows)
        return format_html('<div class="candidate-inputs">{}</div>', inputs)

    def _input(self, part: str) -> forms.Widget:
        if part == "provider":
            choices = [("", "As the agent has it"), (_DEFAULT_PROVIDER, "The default provider")]
            return forms.Select(choices=[*choices, *((name, name) for name in self.providers)])
        if part in ("prompt", "parameters"):
            return forms.Textarea({"rows": 6 if part == "prompt" else 2})
        if part == "model":
            return forms.TextInput()
        return forms.NumberInput({"step": "any"})


class CandidateField(forms.Field):
    widget = CandidateWidget

    def __init__(self) -> None:
        super().__init__(
            required=False,
            help_text="Another version to try. What is left empty is as the agent has it. "
            "With no share, no user meets it. Rehearse, compare and promote it on the agent's page.",
        )
        self._stored: dict[str, Any] | None = None

    def start_from(self, stored: dict[str, Any] | None, providers: Iterable[str]) -> None:
        self._stored = stored
        self.widget.providers = list(providers)

    def prepare_value(self, value: Any) -> Typed:
        if isinstance(value, Typed):
            return value
        stored = value or {}
        values = stored | stored.get("price", {})
        if "parameters" in stored:
            values["parameters"] = json.dumps(stored["parameters"], ensure_ascii=False)
        if stored.get("provider") == "":
            values["provider"] = _DEFAULT_PROVIDER
        return Typed({part: str(values.get(part, "")) for part in _LABELS})

    def has_changed(self, initial: Any, data: Any) -> bool:
        return _tidied(self.prepare_value(initial)) != _tidied(data)

    def to_python(self, value: Any) -> dict[str, Any] | None:
        if not self.has_changed(self._stored, value):
            return self._stored
        try:
            candidate = CandidateSpec.model_validate(self._values(_tidied(value)))
        except ValidationError as error:
            messages = [describe(problem) for problem in problems(error)]
            raise forms.ValidationError([f"{each[0].upper()}{each[1:]}." for each in messages]) from None
        if not (candidate.changes() or candidate.share):
            return None
        return candidate.model_dump()

    def _values(self, typed: Mapping[str, str]) -> dict[str, Any]:
        values: dict[str, Any] = {part: text for part, text in typed.items() if text}
        for part in ("prompt", "model"):
            if (self._stored or {}).get(part) == "":  # hub.yaml can say "none", which an empty input cannot
                values.setdefault(part, "")
        if values.get("provider") == _DEFAULT_PROVIDER:
            values["provider"] = ""
        if "parameters" in values:
            try:
                values["parameters"] = json.loads(values["parameters"])
            except (ValueError, RecursionError):
                raise forms.ValidationError('Parameters: must be JSON, such as {"temperature": 0}.') from None
        price = {part: values.pop(part) for part in Price.model_fields if part in values}
        return values | {"price": price or None}


def _tidied(typed: Typed) -> dict[str, str]:
    return {part: text.replace("\r\n", "\n").strip() for part, text in typed.items()}
