"""Throttles guessing at passwords."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from agents.support.text import storable
from hubsite.http.addresses import client_address
from hubsite.http.hub_bridge import on_hub
from routing.hub import Hub
from routing.support.rate import Quota, Rate

# Both are counted for each client address, so that a stranger cannot lock a user out.
PER_USERNAME = Rate(5, "minute")
PER_ADDRESS = Rate(30, "minute")


View = Callable[..., HttpResponseBase]


def throttled(view: View) -> View:
    """For a sign-in form."""
    return _throttled(view, lambda request: request.POST.get("username", ""))


def throttled_for_user(view: View) -> View:
    """For a form that asks someone who is signed in for their password. It shares the count of their sign-ins."""
    return _throttled(view, lambda request: request.user.get_username())


def _throttled(view: View, username_of: Callable[[HttpRequest], str]) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method != "POST":
            return view(request, *args, **kwargs)
        address = client_address(request.META["REMOTE_ADDR"], request.headers.get("X-Forwarded-For", ""))
        username = User.normalize_username(username_of(request).strip()[:300]).casefold()[:150]
        limits = {f"login:{address}": PER_ADDRESS, f"login:{address} {storable(username)}": PER_USERNAME}
        # Counted before the password is checked, or many guesses at once would all get through.
        for key, rate in limits.items():
            quota = on_hub(partial(_count_attempt, key, rate))
            if not quota.granted:
                refusal = render(request, "hub/throttled.html", {"seconds": quota.reset}, status=429)
                refusal["Retry-After"] = quota.reset
                return refusal
        response = view(request, *args, **kwargs)
        was_accepted = response.status_code == 302
        if was_accepted and request.user.is_authenticated and request.user.get_username().casefold() == username:
            for key, rate in limits.items():
                on_hub(partial(_refund_attempt, key, rate))
        return response

    return guarded


async def _count_attempt(key: str, rate: Rate, hub: Hub) -> Quota:
    return await hub.services.limits.take(key, rate)


async def _refund_attempt(key: str, rate: Rate, hub: Hub) -> None:
    await hub.services.limits.give_back(key, rate)
