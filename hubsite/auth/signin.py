"""One-time sign-in links, so that a new hub needs no default password."""

from django.contrib import auth
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from hubsite.auth import password


class _SignInTokenGenerator(PasswordResetTokenGenerator):
    key_salt = "hubsite.pages.signin"

    def _make_hash_value(self, user: AbstractBaseUser, timestamp: int) -> str:
        """Signing in changes `last_login`, so a link works once. Django's version ignores its microseconds."""
        return f"{user.pk}:{user.password}:{user.last_login}:{timestamp}"


def link(user: User, base_url: str) -> str:
    return base_url + reverse("signin", args=[user.pk, _SignInTokenGenerator().make_token(user)])


@require_GET
@never_cache
@transaction.atomic
def follow(request: HttpRequest, pk: int, token: str) -> HttpResponse:
    user = User.objects.select_for_update().filter(pk=pk, is_active=True).first()
    if user and _SignInTokenGenerator().check_token(user, token):
        auth.login(request, user)
        password.allow_reset(request)
    elif request.user.pk != pk:
        return render(request, "hub/link_expired.html", status=403)
    return redirect("chat")
