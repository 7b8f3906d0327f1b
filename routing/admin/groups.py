from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group, User
from django.db.models import Count, QuerySet
from django.http import HttpRequest

from routing.access.allowances import Everyone
from routing.admin.access import AllowanceAdmin, LimitsForm, ShowsSpending, warn_of_unpriced
from routing.admin.base import ConfigAdmin
from routing.admin.guarded import GuardedAdmin
from routing.config.dependants import policies_naming_group
from routing.models import Allowance, GroupRole
from routing.models.people import EVERYONE, WITHOUT_MEMBERS

admin.site.unregister(Group)


class RoleInline(admin.StackedInline[GroupRole, Group]):
    model = GroupRole
    can_delete = False
    verbose_name = "membership"


class InlineAllowanceForm(LimitsForm):
    def has_changed(self) -> bool:
        """One that was added on the page is meant, even with every default left as it is."""
        return not self.instance.pk or super().has_changed()


class AllowanceInline(ShowsSpending, admin.StackedInline[Allowance, Group]):
    model = Allowance
    form = InlineAllowanceForm
    fields = [name for name in AllowanceAdmin.fields if name != "group"]
    readonly_fields = ["spent"]
    extra = 0


class GroupForm(forms.ModelForm[Group]):
    def clean_name(self) -> str:
        name: str = self.cleaned_data["name"]
        if self.instance.pk and name != self.instance.name:
            policies = policies_naming_group(self.instance.name)
            if policies:
                raise forms.ValidationError(
                    f"These policies name this group: {', '.join(policies)}. Change them first."
                )
        return name


@admin.register(Group)
class GroupAdmin(GuardedAdmin, ConfigAdmin, auth_admin.GroupAdmin):
    form = GroupForm
    list_display = ["name", "members", "allowed_agents", "provider_group", "makes_staff"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        groups: QuerySet[Group] = super().get_queryset(request).annotate(member_count=Count("user"))
        return groups.select_related("role", "allowance")

    def get_inlines(self, request: HttpRequest, obj: Group | None) -> list[Any]:
        if obj and obj.name in WITHOUT_MEMBERS:
            return [AllowanceInline]
        return [RoleInline, AllowanceInline]

    def get_readonly_fields(self, request: HttpRequest, obj: Group | None = None) -> list[str]:
        if obj and obj.name == EVERYONE:
            return ["name", "gives"]
        # Or whoever may change groups could give their own group any permission.
        return [] if request.user.is_superuser else ["permissions"]

    def get_formset_kwargs(self, request: HttpRequest, obj: Group, inline: Any, prefix: str) -> dict[str, Any]:
        """Someone else may have added or deleted the inline's one row since the page was opened."""
        kwargs: dict[str, Any] = super().get_formset_kwargs(request, obj, inline, prefix)
        if "data" in kwargs and obj.pk and kwargs["data"].get(f"{prefix}-TOTAL_FORMS") == "1":
            row = inline.model.objects.filter(group=obj).first()
            kwargs["data"][f"{prefix}-INITIAL_FORMS"] = "1" if row else "0"
            kwargs["data"][f"{prefix}-0-id"] = str(row.pk) if row else ""
        return kwargs

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        for allowance in Allowance.objects.filter(group=form.instance):
            warn_of_unpriced(request, allowance)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        deleted, counts, lacking, protected = super().get_deleted_objects(objs, request)
        for group in objs:
            protected += [f"The policy {name}, which names {group}" for name in policies_naming_group(group.name)]
        return deleted, counts, lacking, protected

    def get_exclude(self, request: HttpRequest, obj: Group | None = None) -> list[str]:
        """`everyone` has no members for a permission to reach."""
        return ["permissions"] if obj and obj.name == EVERYONE else []

    def has_delete_permission(self, request: HttpRequest, obj: Group | None = None) -> bool:
        if obj and obj.name == EVERYONE:
            return False
        return super().has_delete_permission(request, obj)

    def members(self, group: Any) -> str:
        if group.name == EVERYONE:
            return "people in no other group with an allowance"
        return str(group.member_count)

    @admin.display(description="agents")
    def allowed_agents(self, group: Group) -> str:
        if hasattr(group, "allowance"):
            return group.allowance.agents_in_words
        if group.name != EVERYONE:
            return "no allowance"
        return f"unset: {_what_unset_gives()}"

    def gives(self, everyone: Group) -> str:
        if hasattr(everyone, "allowance"):
            return (
                "The allowance below, to anyone in no other group with one: local accounts, people from an identity "
                "provider, and end users who match no account. Visitors have their own group. "
                "To unset it, delete the allowance."
            )
        return (
            f"It is unset, and gives {_what_unset_gives()}. Superusers reach every agent. To give agents to anyone "
            "in no other group with an allowance, people from an identity provider included, add an allowance below."
        )

    @admin.display(description="identity provider's group")
    def provider_group(self, group: Group) -> str:
        return group.role.oidc_group if hasattr(group, "role") else ""

    @admin.display(boolean=True)
    def makes_staff(self, group: Group) -> bool:
        return hasattr(group, "role") and group.role.staff


def _what_unset_gives() -> str:
    if Everyone().allowance_for(User(pk=0)):
        return "all agents to local accounts only, until any group has an allowance"
    return "no agents, since another group has an allowance"
