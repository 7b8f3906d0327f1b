"""The management API. `/api/chat`, `/api/route` and calling a tool are doors, and are only described here."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError

from agents.config.problems import wording
from agents.support import database
from agents.support.text import storable
from hubsite.api import agents, approvals, decisions, spend, tools
from hubsite.api.base import AnyKey, StrictParser
from hubsite.doors import native
from hubsite.http.route import status_of
from routing import errors

api = NinjaAPI(
    title="Agent Hub",
    version="1",
    description="Send `Authorization: Bearer KEY`. `agenthub keys create` makes a key.",
    auth=AnyKey(),
    parser=StrictParser(),
    urls_namespace="api",
)
for module in (agents, tools, approvals, decisions, spend):
    api.add_router("", module.router)


def _with_door_paths(generate: Any) -> Any:
    def schema(**options: Any) -> Any:
        document = generate(**options)
        document["paths"] = native.openapi_paths() | document["paths"]
        return document

    return schema


api.get_openapi_schema = _with_door_paths(api.get_openapi_schema)  # type: ignore[method-assign]


def _error_response(request: HttpRequest, error: Any) -> HttpResponse:
    match error:
        case Http404():
            error = errors.NotFound("There is nothing at this address.")
        case ValidationError():
            found = [f"{each['loc'][-1]}: {wording(each)}" for each in error.errors[:5]]
            error = errors.Invalid(storable("; ".join(found)))
        case HttpError() if isinstance(error.__cause__, errors.Rejected):
            error = error.__cause__
        case HttpError():
            error = errors.Invalid(str(error))
        case errors.FileError():
            error = errors.Invalid(storable(str(error)))
        case _ if isinstance(error, database.OUTAGE):
            error = errors.DatabaseDown()
    headers = {}
    if error.retry_after:
        headers["Retry-After"] = str(error.retry_after)
    if isinstance(error, errors.Unauthenticated):
        headers["WWW-Authenticate"] = "Bearer"
    return JsonResponse(native.error_body(error), status=status_of(error), headers=headers)


for kind in (errors.Rejected, errors.FileError, Http404, ValidationError, HttpError, *database.OUTAGE):
    api.add_exception_handler(kind, _error_response)


@csrf_exempt
def not_found(request: HttpRequest) -> HttpResponse:
    return _error_response(request, Http404())
