"""Reads who a browser's session belongs to, for pages, websockets and doors alike. All of this uses the database."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.middleware import AuthenticationMiddleware
from django.contrib.auth.models import AnonymousUser, User
from django.dispatch import receiver
from django.http import HttpRequest, parse_cookie
from django.utils.functional import SimpleLazyObject

from agents.support.text import storable
from hubsite.auth import visitors
from routing.access.deactivation import end_sessions, generation_of
from routing.access.rights import Access
from routing.access.twins import active_users

_GENERATION = "generation"


class SessionUserMiddleware(AuthenticationMiddleware):
    def process_request(self, request: HttpRequest) -> None:
        request.user = SimpleLazyObject(lambda: user_of(request))  # type: ignore[assignment]


def user_of(request: HttpRequest) -> User | AnonymousUser:
    """Django's own check only suspends a deactivated user's session. This ends it."""
    if auth.SESSION_KEY not in request.session:
        return AnonymousUser()
    pk = int(request.session[auth.SESSION_KEY])
    if request.session.get(_GENERATION, 0) == generation_of(pk):
        if active_users().filter(pk=pk).exists():
            return auth.get_user(request)
        if User.objects.filter(pk=pk).exists():
            end_sessions(pk)
    request.session.flush()
    return AnonymousUser()


@receiver(auth.user_logged_in)
def _note_generation(request: HttpRequest, user: User, **kwargs: Any) -> None:
    generation = generation_of(user.pk)
    if request.session.get(_GENERATION, 0) != generation:
        request.session.cycle_key()  # Django keeps the key when the same user signs in again
        request.session[_GENERATION] = generation


def request_of(headers: Mapping[str, str]) -> HttpRequest:
    """Return a request with only a `session` and a `user`, for use outside Django's request cycle."""
    cookies = parse_cookie(headers.get("cookie", ""))
    session_key = storable(cookies.get(settings.SESSION_COOKIE_NAME, ""))
    request = HttpRequest()
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    request.user = user_of(request)
    return request


def access_of(headers: Mapping[str, str]) -> Access | None:
    return visitors.chat_access(request_of(headers))
