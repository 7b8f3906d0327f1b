"""The decorators that keep a page to staff, and to those with a permission."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required, permission_required, user_passes_test
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponseBase

from routing.access.permissions import CHANGE_AGENTS
from routing.models.decision import READ_TEXT


def _can_read_text(user: Any) -> bool:
    if not user.has_perm(READ_TEXT):
        raise PermissionDenied('It shows what people wrote, which takes "Can read the text of messages and replies".')
    return True


may_read_text = user_passes_test(_can_read_text)
may_edit_agents = permission_required(CHANGE_AGENTS, raise_exception=True)


def staff_only(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """Visitors are asked to sign in. Users who are not staff get a 403, since signing in again would not help."""

    @login_required
    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not request.user.is_staff:
            raise PermissionDenied
        return view(request, *args, **kwargs)

    return guarded
