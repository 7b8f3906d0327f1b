"""Throttles guessing at passwords."""

import threading
import time
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render

from hubsite import hosts
from routing.rates import Rate, Windows

# Both go by address, so that a stranger cannot lock a user out.
PER_USERNAME = Rate(5, "minute")
PER_ADDRESS = Rate(30, "minute")

_attempts = Windows()
_lock = threading.Lock()


def throttled(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if request.method != "POST":
            return view(request, *args, **kwargs)
        address = hosts.client_address(request.META["REMOTE_ADDR"], request.headers.get("X-Forwarded-For", ""))
        username = request.POST.get("username", "").strip().casefold()[:150]
        limits = {address: PER_ADDRESS, f"{address} {username}": PER_USERNAME}
        # Counted before the password is checked, or many guesses at once would all get through.
        with _lock:
            for key, rate in limits.items():
                if not (quota := _attempts.take(key, rate, time.monotonic())).granted:
                    refusal = render(request, "hub/throttled.html", {"seconds": quota.reset}, status=429)
                    refusal["Retry-After"] = quota.reset
                    return refusal
        response = view(request, *args, **kwargs)
        if request.user.is_authenticated and request.user.get_username().casefold() == username:
            with _lock:
                for key, rate in limits.items():
                    _attempts.give_back(key, rate)
        return response

    return guarded
