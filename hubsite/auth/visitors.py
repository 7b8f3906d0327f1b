"""Who is at the chat page: a signed-in user, or with HUB_PUBLIC_CHAT a visitor known by their session."""

import secrets

from django.conf import settings
from django.contrib.auth.models import User
from django.http import HttpRequest

from routing.access.allowances import login_access, visitor_access
from routing.access.rights import Access

_SESSION_KEY = "visitor"


def chat_access(request: HttpRequest, address: str = "") -> Access | None:
    if isinstance(request.user, User):
        return login_access(request.user)
    name = request.session.get(_SESSION_KEY)
    if name and settings.HUB_PUBLIC_CHAT:
        return visitor_access(name, address)
    return None


def welcome(request: HttpRequest) -> None:
    if settings.HUB_PUBLIC_CHAT and not request.user.is_authenticated:
        request.session.setdefault(_SESSION_KEY, f"visitor-{secrets.token_hex(8)}")
