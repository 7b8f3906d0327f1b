"""The `approvers` of a policy's form."""

from typing import Any

from django import forms
from django.contrib.auth.models import Group

from routing.admin.forms import NamesField, add_problem, set_choices
from routing.models import Policy
from routing.models.people import WITHOUT_MEMBERS
from routing.policies.approvers import check_approvers


class ApproversForm(forms.ModelForm[Policy]):
    approvers = NamesField(required=False, help_text=Policy._meta.get_field("approvers").help_text)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        groups = Group.objects.exclude(name__in=WITHOUT_MEMBERS).order_by("name")
        self._groups = list(groups.values_list("name", flat=True))
        set_choices(self, "approvers", self._groups)

    def clean(self) -> None:
        super().clean()
        data = self.cleaned_data
        if "approvers" in data and "effect" in data:
            for message in check_approvers(data["approvers"], data["effect"], self._groups):
                add_problem(self, "approvers", message)
