"""One-time sign-in links, so that a new hub needs no default password."""

from django.contrib import auth
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from hubsite.auth import password
from routing.access.deactivation import generation_of
from routing.access.twins import active_users


class _SignInTokenGenerator(PasswordResetTokenGenerator):
    key_salt = "hubsite.pages.signin"

    def _make_hash_value(self, user: AbstractBaseUser, timestamp: int) -> str:
        """Signing in changes `last_login`, so a link works once. Django's version ignores its microseconds."""
        return f"{user.pk}:{user.password}:{user.last_login}:{generation_of(user.pk)}:{timestamp}"


def link(user: User, base_url: str) -> str:
    return base_url + reverse("signin", args=[user.pk, _SignInTokenGenerator().make_token(user)])


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def follow(request: HttpRequest, pk: int, token: str) -> HttpResponse:
    """Only the button spends the link, since chat and mail programs fetch every link that they are sent."""
    if request.method == "POST":
        with transaction.atomic():
            user = _invited(active_users().select_for_update(of=["self"]), pk, token)
            if user:
                auth.login(request, user)
                password.allow_reset(request)
                return redirect("chat")
    else:
        user = _invited(active_users(), pk, token)
        if user:
            return render(request, "hub/sign_in_link.html", {"invited": user})
    if request.user.pk == pk:
        return redirect("chat")
    return render(request, "hub/link_expired.html", status=403)


def _invited(users: QuerySet[User], pk: int, token: str) -> User | None:
    user = users.filter(pk=pk).first()
    if user and _SignInTokenGenerator().check_token(user, token):
        return user
    return None
