from collections.abc import Callable

from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest

from hubsite import hosts

POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"


class GuardMiddleware:
    """Explains a refused host, and gives every page a strict content security policy."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if not hosts.is_allowed(host := request.headers.get("Host") or request.META["SERVER_NAME"]):
            return HttpResponseBadRequest(hosts.refusal(host), content_type="text/plain; charset=utf-8")
        response = self.get_response(request)
        response.headers.setdefault("Content-Security-Policy", POLICY)
        return response
