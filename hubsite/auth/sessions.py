"""Reads a browser's session outside Django's request cycle. All of this uses the database."""

from collections.abc import Mapping
from importlib import import_module

from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest, parse_cookie

from agents.support.text import storable
from hubsite.auth import visitors
from routing.access.rights import Access


def request_of(headers: Mapping[str, str]) -> HttpRequest:
    """It has only its `session` and `user`."""
    cookies = parse_cookie(headers.get("cookie", ""))
    session_key = storable(cookies.get(settings.SESSION_COOKIE_NAME, ""))
    request = HttpRequest()
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    request.user = auth.get_user(request)
    return request


def access_of(headers: Mapping[str, str]) -> Access | None:
    return visitors.chat_access(request_of(headers))
