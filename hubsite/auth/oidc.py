"""Signing in with the company's identity provider."""

import logging
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.dispatch import receiver
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from agents.support.secrets import loggable
from hubsite.http import hosts
from hubsite.http.door import status_of
from routing.access.oidc.people import belongs_to_provider, user_at_sign_in
from routing.errors import Invalid, Rejected

# Removal at the provider shows only at the next sign-in, so that has to come round each working day.
SESSION_LENGTH = timedelta(hours=12)

_NEXT = "after_sign_in"

logger = logging.getLogger(__name__)


@require_GET
@never_cache
def start(request: HttpRequest) -> HttpResponse:
    _require_provider()
    from hubsite.auth import oidc_client

    origin = hosts.own_origin(request)
    try:
        response = oidc_client.redirect_to_provider(request, origin + reverse("oidc-callback"))
    except Rejected as error:
        return _failure(request, error)
    request.session[_NEXT] = hosts.safe_next(request, request.GET.get("next", ""))
    return response


@require_GET
@never_cache
def callback(request: HttpRequest) -> HttpResponse:
    _require_provider()
    from hubsite.auth import oidc_client

    try:
        user = user_at_sign_in(oidc_client.identity_from_callback(request))
    except Rejected as error:
        if isinstance(error, Invalid) and request.user.is_authenticated:  # the back button, or a second tab
            return redirect("chat")
        return _failure(request, error)
    page = request.session.pop(_NEXT, "")
    auth.login(request, user)
    return HttpResponseRedirect(page or reverse("chat"))


@receiver(auth.user_logged_in)
def _limit_session(request: HttpRequest, user: User, **kwargs: Any) -> None:
    """However the provider's person came in, so a sign-in link gives them no longer."""
    if belongs_to_provider(user):
        request.session.set_expiry(SESSION_LENGTH)
        request.session["belongs_to_provider"] = True


def _require_provider() -> None:
    if not settings.HUB_OIDC_ISSUER:
        raise Http404


def _failure(request: HttpRequest, error: Rejected) -> HttpResponse:
    if error.__cause__:
        logger.warning("A sign-in through the identity provider failed: %s", loggable(str(error.__cause__)))
    status = status_of(error)
    if status == 401:  # which is for a missing Authorization header
        status = 403
    return render(request, "hub/sign_in_failed.html", {"reason": str(error)}, status=status)
