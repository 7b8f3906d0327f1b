"""The sign-in page."""

from typing import Any

from django.conf import settings
from django.contrib import admin
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView, redirect_to_login
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from hubsite.http import hosts
from routing.access.oidc.people import belongs_to_provider


class LocalAccountForm(AuthenticationForm):
    def confirm_login_allowed(self, user: User) -> None:
        """Refuse the identity provider's people, to whom an admin or `changepassword` may have given a password."""
        super().confirm_login_allowed(user)
        if belongs_to_provider(user):
            raise self.get_invalid_login_error()


class LoginPage(LoginView):
    form_class = LocalAccountForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return super().get_context_data(has_provider=bool(settings.HUB_OIDC_ISSUER), **kwargs)


def admin_login(request: HttpRequest) -> HttpResponse:
    """The admin's own form knows nothing of the provider."""
    if settings.HUB_OIDC_ISSUER:
        return redirect_to_login(request.GET.get("next") or reverse("admin:index"))
    return admin.site.login(request)


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """For a form that fails the CSRF check, as every open one does once another tab has signed in."""
    is_sign_in = request.path in (reverse("login"), reverse("admin:login"))
    if is_sign_in and request.user.is_authenticated and request.POST.get("username") == request.user.get_username():
        return redirect(hosts.safe_next(request, request.POST.get("next", "")) or "chat")
    return render(request, "hub/stale_form.html", {"is_sign_in": is_sign_in, "reason": reason}, status=403)
