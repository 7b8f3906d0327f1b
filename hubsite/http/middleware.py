from collections.abc import Callable
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.views.defaults import permission_denied

from agents.support import database
from agents.support.text import with_plain_newlines
from hubsite.http import hosts
from routing.errors import DatabaseDown, Forbidden

POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
_TEXT = "text/plain; charset=utf-8"


class GuardMiddleware:
    """Checks the host, sets a strict content security policy, and turns a refusal or an outage into a response."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        host = request.headers.get("Host") or request.META["SERVER_NAME"]
        if not hosts.is_allowed(host):
            return HttpResponseBadRequest(hosts.refusal(host), content_type=_TEXT)
        request.META["HTTP_HOST"] = hosts.for_django(host)
        if _has_nul(request):
            return HttpResponseBadRequest("The address or a cookie contains a NUL character.", content_type=_TEXT)
        response = self.get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        response.headers.setdefault("Cache-Control", "no-store")  # or Back would show a page after its user has gone
        return response

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *args: Any) -> None:
        """Undo the CRLF that a browser puts at the end of each line of a form. The API reads its own bodies."""
        if request.method == "POST" and not getattr(view, "csrf_exempt", False):
            form = request.POST.copy()
            for name, values in request.POST.lists():
                form.setlist(name, [with_plain_newlines(value) for value in values])
            request.POST = form  # type: ignore[assignment]

    def process_exception(self, request: HttpRequest, exception: Exception) -> HttpResponse | None:
        if isinstance(exception, Forbidden):
            return permission_denied(request, PermissionDenied(str(exception)))
        if not isinstance(exception, database.OUTAGE):
            return None
        down = DatabaseDown()
        return HttpResponse(str(down), _TEXT, status=503, headers={"Retry-After": str(down.retry_after)})


def _has_nul(request: HttpRequest) -> bool:
    """PostgreSQL refuses a NUL character in a query. The API and the hub's own forms check their input themselves."""
    sent = list(request.COOKIES.values())
    if not request.path.startswith("/api/"):
        sent.append(request.path)
    if request.path.startswith("/admin/"):
        for _, values in request.GET.lists():
            sent.extend(values)
    return "\x00" in "".join(sent)
