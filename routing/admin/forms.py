"""Admin forms. They validate input by the same rules as hub.yaml."""

import json
from collections.abc import Iterable
from typing import Any, TypeVar, cast

from django import forms
from django.db.models import Max
from pydantic import ValidationError

from agents import plugins
from agents.config.placeholders import DEFAULT_REMOTE_ID
from agents.config.problems import problems
from agents.config.spec import AgentSpec, ProviderSpec, Spec
from agents.kinds import registry
from agents.models import AgentConfig, Provider
from agents.support.text import storable
from agents.validation import ConfigNames, check_agent, check_provider, versions_using
from routing.admin.candidate_fields import CandidateField
from routing.config import renaming
from routing.errors import Rejected

S = TypeVar("S", bound=Spec)

# The box that stands for `hands_over_to: all`. No agent can have this name.
_EVERY_AGENT = "(all routed agents)"


class LinesField(forms.CharField):
    """A list of strings, edited one a line."""

    widget = forms.Textarea

    def __init__(self, *, encoder: Any = None, decoder: Any = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def to_python(self, value: Any) -> Any:
        return [line.strip() for line in (value or "").splitlines() if line.strip()]


def shown_lines(form: forms.BaseForm, field: str) -> list[str] | None:
    """What a `LinesField` with `show_hidden_initial` held when its page was opened. None if that was not sent."""
    sent = form.data.get(form[field].html_initial_name)
    if sent is None:
        return None
    lines: list[str] = LinesField().to_python(sent)
    return lines


class NamesField(forms.MultipleChoiceField):
    """A list of names, ticked from those that `set_choices` gives it."""

    widget = forms.CheckboxSelectMultiple

    def __init__(self, *, encoder: Any = None, decoder: Any = None, **kwargs: Any) -> None:
        kwargs["widget"] = self.widget
        super().__init__(**kwargs)


def set_choices(form: forms.BaseForm, field: str, names: Iterable[str]) -> None:
    """The names that are already chosen stay on offer, so that saving never drops one unseen."""
    choice_field = form.fields.get(field)
    if not isinstance(choice_field, forms.ChoiceField):
        return
    chosen = form.initial.get(field) or []
    if isinstance(chosen, str):
        chosen = [chosen]
    unique_names = dict.fromkeys([*names, *chosen])
    choice_field.choices = [(name, name) for name in unique_names]


def validated(form: forms.BaseForm, spec: type[S], data: dict[str, Any]) -> S | None:
    """Build `spec` from `data`, or put each problem beside its field."""
    if form.errors:
        return None
    try:
        return spec.model_validate(data)
    except ValidationError as error:
        for location, message in problems(error):
            field = "_".join(part for part in location if isinstance(part, str))
            if field not in form.fields:
                field = str(location[0])
            indexes = [part for part in location if isinstance(part, int)]
            if indexes:
                message = f"line {indexes[0] + 1} {message}"
            add_problem(form, field, message)
        return None


def add_problem(form: forms.BaseForm, field: str, message: str) -> None:
    field, _, inner = field.partition(".")
    if inner:
        message = f"{inner}: {message}"
    form.add_error(field if field in form.fields else None, f"{message[0].upper()}{message[1:]}.")


class MappingField(forms.JSONField):
    def to_python(self, value: Any) -> Any:
        parsed = super().to_python(value)
        return {} if parsed is None else parsed

    def prepare_value(self, value: Any) -> Any:
        return storable(super().prepare_value(value))


class ProviderForm(forms.ModelForm[Provider]):
    class Meta:
        field_classes = {"headers": MappingField, "parameters": MappingField}

    def clean(self) -> None:
        super().clean()
        spec = validated(self, ProviderSpec, dict(self.cleaned_data))
        if not spec:
            return
        its_agents = []
        if self.instance.pk:
            agents = [agent.spec() for agent in AgentConfig.objects.select_related("provider", "stand_in")]
            its_agents = list(versions_using(self.instance.name, agents))
        for field, message in check_provider(spec, its_agents):
            add_problem(self, field, message)


class AgentForm(forms.ModelForm[AgentConfig]):
    merged_fields = ("examples",)

    kind = forms.ChoiceField(
        choices=[(name, kind.label) for name, kind in registry.KINDS.items()],
        widget=forms.Select(
            {"data-hides": json.dumps({name: registry.foreign_fields(name) for name in registry.KINDS})}
        ),
    )
    candidate = CandidateField()

    class Meta:
        field_classes = {
            "examples": LinesField,
            "keywords": LinesField,
            "accepts": LinesField,
            "unmasked": LinesField,
            "tools": NamesField,
            "hands_over_to": NamesField,
            "consults": NamesField,
            "headers": MappingField,
            "parameters": MappingField,
        }
        widgets = {
            "accepts": forms.Textarea({"rows": 2, "class": "vLargeTextField"}),
            "unmasked": forms.Textarea({"rows": 2, "class": "vLargeTextField"}),
            "parameters": forms.Textarea({"rows": 3, "class": "vLargeTextField"}),
            "description": forms.Textarea({"rows": 2, "class": "vLargeTextField"}),
            "examples": forms.Textarea({"rows": 12, "class": "vLargeTextField"}),
            "headers": forms.Textarea({"rows": 3, "class": "vLargeTextField"}),
            "keywords": forms.Textarea({"rows": 3, "class": "vLargeTextField"}),
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.instance.pk:
            last_position = AgentConfig.objects.aggregate(last=Max("position"))["last"] or 0
            self.initial["position"] = last_position + 1
        if "target" in self.fields:  # absent for staff who may only view
            names = sorted({*plugins.targets, self.instance.target} - {""})
            choices = [("", "The one with this agent's name"), *((name, name) for name in names)]
            self.fields["target"].widget = forms.Select(choices=choices)
            stored = ConfigNames.stored()
            set_choices(self, "tools", stored.grants())
            self._offer_colleagues(stored.agents)
            cast(CandidateField, self.fields["candidate"]).start_from(self.instance.candidate, stored.providers)
            self.fields["remote_id"].required = False
            self.fields["provider"].empty_label = "The default provider"  # type: ignore[attr-defined]

    def _offer_colleagues(self, agents: Iterable[str]) -> None:
        others = [name for name in agents if name != self.instance.name]
        if self.initial.get("hands_over_to") == "all":
            self.initial["hands_over_to"] = [_EVERY_AGENT]
        set_choices(self, "hands_over_to", [_EVERY_AGENT, *others])
        set_choices(self, "consults", others)

    def clean_hands_over_to(self) -> str | list[str]:
        ticked = self._ticked("hands_over_to")
        if _EVERY_AGENT not in ticked:
            return ticked
        if len(ticked) > 1:
            raise forms.ValidationError(f"Tick either {_EVERY_AGENT} or single agents.")
        return "all"

    def clean_consults(self) -> list[str]:
        return self._ticked("consults")

    def _ticked(self, field: str) -> list[str]:
        """Return the ticked names. Those that were ticked before keep their order, so that saving changes nothing."""
        ticked = self.cleaned_data[field]
        kept = [name for name in self.initial.get(field) or [] if name in ticked]
        return list(dict.fromkeys([*kept, *ticked]))

    def clean(self) -> None:
        super().clean()
        data = self.cleaned_data
        if "kind" in data:
            self._drop_foreign_fields(data["kind"])
        if self.errors:
            return
        data["remote_id"] = data["remote_id"] or DEFAULT_REMOTE_ID
        if data.get("max_steps") is None:
            data["max_steps"] = AgentSpec.model_fields["max_steps"].default
        is_renamed = self.instance.pk and data.get("name", self.instance.name) != self.instance.name
        if is_renamed:
            data.update(renaming.pinned_fields(self.instance, data))
        values = {"name": self.instance.name} | data
        draft = AgentConfig(**values).spec()
        nested = {"breaker": dict(draft.breaker), "price": dict(draft.price) if draft.price else None}
        spec = validated(self, AgentSpec, dict(draft) | nested)
        if not spec:
            return
        for field, value in AgentConfig.columns(spec).items():
            if field in data:
                data[field] = value
        for field, message in check_agent(spec, ConfigNames.stored()):
            add_problem(self, field, message)
        if is_renamed:
            self._check_rename(spec.name)

    def _drop_foreign_fields(self, kind: str) -> None:
        """The page hides them and they are not saved, so what is wrong with them must not hold up the form."""
        for field in registry.foreign_fields(kind):
            self.errors.pop(field, None)
            self.cleaned_data[field] = AgentConfig._meta.get_field(field).get_default()  # type: ignore[union-attr]

    def _check_rename(self, name: str) -> None:
        try:
            renaming.check_agent_rename(self.instance.name, name)
        except Rejected as refusal:
            self.add_error("name", str(refusal))
