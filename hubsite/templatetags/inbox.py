from typing import Any

from django import template
from django.contrib.auth.models import User

from routing.access.allowances import login_caller
from routing.gate.deciders import Decider
from routing.gate.inbox import Inbox

register = template.Library()


@register.simple_tag
def inbox_of(user: Any) -> Inbox | None:
    """None for someone who has no approvals page."""
    if not isinstance(user, User):
        return None
    inbox = Inbox(Decider.of(login_caller(user)))
    return inbox if inbox.exists else None
