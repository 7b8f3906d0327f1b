"""Who is calling, and what they are allowed."""

import hashlib
import secrets
from dataclasses import dataclass, field

from django.conf import settings
from django.contrib.auth.models import User

from agents.base import Caller
from routing.rates import Rate

KEY_PREFIX = "hub_"


def default_rate() -> Rate:
    return Rate.parse(settings.HUB_RATE_LIMIT)


@dataclass(frozen=True)
class Access:
    caller: Caller
    rate: Rate = field(default_factory=default_rate)


def new_secret() -> str:
    return KEY_PREFIX + secrets.token_urlsafe(32)


def digest(secret: str) -> str:
    """A key is 256 random bits, so a fast hash protects it as well as a slow one would."""
    return hashlib.sha256(secret.encode()).hexdigest()


def login_access(user: User) -> Access:
    return Access(Caller(user.get_username(), kind="login", pk=user.pk))


def terminal_access() -> Access:
    return Access(Caller("terminal"))
