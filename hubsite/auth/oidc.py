"""Signing in with the company's identity provider."""

import logging
from typing import Any

from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.models import User
from django.dispatch import receiver
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.html import format_html
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from agents.support.secrets import loggable
from hubsite.http import hosts
from hubsite.http.route import status_of
from routing.access.oidc.identity import NO_USERINFO, Identity
from routing.access.oidc.people import STATEMENT_LIFE, belongs_to_provider, follows_any_group, user_at_sign_in
from routing.errors import Invalid, Rejected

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
        identity = oidc_client.identity_from_callback(request)
        user = user_at_sign_in(identity)
    except Rejected as error:
        if isinstance(error, Invalid) and request.user.is_authenticated:  # the back button, or a second tab
            return redirect("chat")
        return _failure(request, error)
    page = request.session.pop(_NEXT, "")
    auth.login(request, user)
    if _has_unread_groups(identity):
        logger.warning("The groups of %s cannot be read at sign-in: %s.", user, identity.groups.problem)
        messages.error(request, _with_way_on(identity.groups.notice, page))
        return redirect("chat")  # not every page shows messages, or would open without those groups
    return HttpResponseRedirect(page or reverse("chat"))


def _has_unread_groups(identity: Identity) -> bool:
    """Some providers always refuse UserInfo, which is no loss to a hub that follows none of their groups."""
    if identity.groups.problem == NO_USERINFO:
        return follows_any_group()
    return bool(identity.groups.problem)


def _with_way_on(notice: str, page: str) -> str:
    if page in ("", reverse("chat")):
        return notice
    return format_html('{} <a href="{}">Go on to the page that you asked for.</a>', notice, page)


@receiver(auth.user_logged_in)
def _limit_session(request: HttpRequest, user: User, **kwargs: Any) -> None:
    """Limit the session of the provider's person however they signed in, so that a link gives them no longer."""
    if belongs_to_provider(user):
        request.session.set_expiry(STATEMENT_LIFE)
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
