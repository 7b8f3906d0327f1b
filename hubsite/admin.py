"""The admin of users. It is here, and not in `routing`, because it makes sign-in links."""

from typing import Any

from django.contrib import admin, messages
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.forms import UserChangeForm
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from hubsite.http import hosts
from routing.access.allowances import login_access
from routing.access.groups import sync_staff
from routing.access.oidc.people import belongs_to_provider
from routing.access.twins import is_active, with_twins
from routing.access.widening import approver_groups
from routing.admin.guarded import GuardedAdmin
from routing.admin.stale import RefusesStaleEdits

admin.site.unregister(User)


class UserForm(UserChangeForm[User]):
    def _get_validation_exclusions(self) -> set[str]:
        """A name from the identity provider may have marks that Django refuses, as most in Devanagari or Thai do."""
        exclusions: set[str] = super()._get_validation_exclusions()  # type: ignore[misc]
        if "username" not in self.changed_data:
            exclusions.add("username")
        return exclusions


@admin.register(User)
class UserAdmin(GuardedAdmin, RefusesStaleEdits, auth_admin.UserAdmin[User]):
    form = UserForm
    list_display = ["username", "email", "signs_in", "group_names", "allowed_agents", "is_staff", "is_active"]
    actions = ["make_sign_in_links"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def get_readonly_fields(self, request: HttpRequest, obj: User | None = None) -> list[str]:
        """Whoever may change users must not be able to give themselves every permission."""
        if request.user.is_superuser:
            return ["last_login", "date_joined"]
        return ["last_login", "date_joined", "is_superuser", "user_permissions"]

    def has_change_permission(self, request: HttpRequest, obj: User | None = None) -> bool:
        if obj and not request.user.is_superuser and _is_superuser_or_twin(obj):
            return False
        return super().has_change_permission(request, obj)

    def save_related(self, *args: Any, **kwargs: Any) -> None:
        super().save_related(*args, **kwargs)
        sync_staff()

    @admin.action(description="Make a sign-in link", permissions=["change"])
    def make_sign_in_links(self, request: HttpRequest, users: QuerySet[User]) -> HttpResponse | None:
        from hubsite.auth import signin  # it brings the whole pipeline, which most commands should not pay for

        base_url = hosts.own_origin(request)
        links = []
        for user in users:
            obstacle = _obstacle_to_link(user, is_by_superuser=request.user.is_superuser)
            if obstacle:
                self.message_user(request, f"No link was made for {user}: {obstacle}.", messages.ERROR)
            else:
                links.append((user, signin.link(user, base_url)))
                self.log_change(request, user, "Made a sign-in link.")
        if not links:
            return None
        context = self.admin_site.each_context(request) | {"title": "Sign-in links", "links": links}
        return TemplateResponse(request, "admin/sign_in_links.html", context)

    def signs_in(self, user: User) -> str:
        if belongs_to_provider(user):
            twins = User.objects.filter(pk__in=with_twins([user.pk])).exclude(pk=user.pk)
            return ", ".join(["with the provider", *(f"also as {twin}" for twin in twins)])
        return "with a password" if user.has_usable_password() else "by link"

    @admin.display(description="groups")
    def group_names(self, user: User) -> str:
        return ", ".join(sorted(group.name for group in user.groups.all()))

    @admin.display(description="agents")
    def allowed_agents(self, user: User) -> str:
        agents = login_access(user).agents
        if agents is None:
            return "all"
        return ", ".join(sorted(agents)) or "none"


def _is_superuser_or_twin(user: User) -> bool:
    """Deactivating a twin bars the other, so a superuser's twin is guarded as they are."""
    return User.objects.filter(pk__in=with_twins([user.pk]), is_superuser=True).exists()


def _obstacle_to_link(user: User, *, is_by_superuser: bool) -> str:
    """Whoever has a link can act as its user."""
    if not is_active(user):
        return "the account is not active"
    if belongs_to_provider(user):
        return "they sign in with the identity provider"
    is_approver = user.groups.filter(name__in=approver_groups()).exists()
    if (user.is_staff or is_approver) and not is_by_superuser:
        return "only a superuser may make one for staff or an approver"
    return ""
