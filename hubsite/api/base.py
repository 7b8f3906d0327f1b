"""What the management API's routes share: keys, errors and parsing."""

from typing import Any

from django.http import HttpRequest
from ninja import Schema
from ninja.parser import Parser
from ninja.security import HttpBearer

from hubsite.http.bodies import load_object
from hubsite.http.hub_bridge import on_hub
from hubsite.http.route import identify
from routing.access.permissions import Actor
from routing.access.rights import Access
from routing.config.service import ConfigService


class ApiRequest(HttpRequest):
    auth: Access


class ErrorDetail(Schema):
    code: str
    message: str


class Error(Schema):
    error: ErrorDetail


def responses(ok: Any, status: int = 200) -> dict[Any, Any]:
    return {status: ok, frozenset({400, 401, 403, 404, 409, 503}): Error}


class AnyKey(HttpBearer):
    def __call__(self, request: HttpRequest) -> Access:
        return self.authenticate(request, "")

    def authenticate(self, request: HttpRequest, token: str) -> Access:
        # Django reads headers as Latin-1, and the doors as UTF-8. An end user must be the same to both.
        headers = {
            name.lower(): value.encode("latin-1").decode(errors="surrogateescape")
            for name, value in request.headers.items()
        }
        return on_hub(lambda hub: identify(hub, headers))


class AdminKey(AnyKey):
    def authenticate(self, request: HttpRequest, token: str) -> Access:
        access = super().authenticate(request, token)
        access.require_admin()
        return access


class StrictParser(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        return load_object(request.body)


def service_for(request: ApiRequest) -> ConfigService:
    return ConfigService(Actor.of_key(request.auth))
