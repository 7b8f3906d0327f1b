"""Changing one's own password."""

import time

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from hubsite.auth.throttle import throttled_for_user
from routing.access.oidc.people import belongs_to_provider

_CAME_BY_LINK = "came_by_link"


def allow_reset(request: HttpRequest) -> None:
    """A sign-in link is also how someone who has forgotten their password gets a new one."""
    request.session[_CAME_BY_LINK] = time.time()


@sensitive_post_parameters()
@never_cache
@login_required
@throttled_for_user
def page(request: HttpRequest) -> HttpResponse:
    user = request.user
    assert isinstance(user, User)
    is_post = request.method == "POST"
    if belongs_to_provider(user):
        return render(request, "hub/password.html", status=403 if is_post else 200)
    form_class = PasswordChangeForm if _must_give_old_password(request, user) else SetPasswordForm
    form = form_class(user, request.POST if is_post else None)
    if not form.is_valid():
        return render(request, "hub/password.html", {"form": form})
    form.save(commit=False)
    user.save(update_fields=["password"])  # an admin may have changed the rest while it was being hashed
    request.session.pop(_CAME_BY_LINK, None)
    update_session_auth_hash(request, user)
    messages.success(request, "Your password has been saved, and your other sessions have been signed out.")
    return redirect("password")


@login_required
def from_admin(request: HttpRequest) -> HttpResponse:
    """Takes the place of the admin's own form, which is not throttled."""
    return redirect("password")


def _must_give_old_password(request: HttpRequest, user: User) -> bool:
    if time.time() - request.session.get(_CAME_BY_LINK, 0) < settings.PASSWORD_RESET_TIMEOUT:
        return False
    return bool(user.password) and user.has_usable_password()
