"""What the management API's routes share: keys, errors, parsing, periods and paging."""

import uuid
from collections.abc import Callable
from datetime import datetime
from typing import Any, Self

from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Field, Schema
from ninja.parser import Parser
from ninja.security import HttpBearer
from pydantic import ValidationInfo, field_validator, model_validator

from hubsite.http.bodies import load_object
from hubsite.http.hub_bridge import on_hub
from hubsite.http.route import identify
from routing.access.permissions import Actor
from routing.access.rights import Access
from routing.config.service import ConfigService
from routing.support.moments import check_order, parse_moment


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
    takes_turn_token = False

    def __call__(self, request: HttpRequest) -> Access:
        return self.authenticate(request, "")

    def authenticate(self, request: HttpRequest, token: str) -> Access:
        # Django reads headers as Latin-1, and the doors as UTF-8. An end user must be the same to both.
        headers = {
            name.lower(): value.encode("latin-1").decode(errors="surrogateescape")
            for name, value in request.headers.items()
        }
        return on_hub(lambda hub: identify(hub, headers, takes_turn_token=self.takes_turn_token))


class KeyOrTurnToken(AnyKey):
    takes_turn_token = True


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


class Period(Schema):
    since: datetime | None = Field(None, description="An ISO date or time, in UTC unless it has an offset.")
    until: datetime | None = Field(None, description="Likewise. A date includes that day.")

    @field_validator("since", "until", mode="before")
    @classmethod
    def _parse(cls, text: str | None, info: ValidationInfo) -> datetime | None:
        return parse_moment(text, is_end=info.field_name == "until") if text else None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        check_order(self.since, self.until)
        return self


class Cursor(Schema):
    limit: int = Field(50, ge=1, le=200)
    before: uuid.UUID | None = None


class Page(Schema):
    items: list[dict[str, Any]]
    # Pass it as `before` for the next page. Null on the last.
    next: str | None


def page(rows: QuerySet[Any], cursor: Cursor, describe: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    """Return one page of the rows, newest first. Ids grow with time, so a deep page costs what the first does."""
    if cursor.before:
        rows = rows.filter(pk__lt=cursor.before)
    return as_page(list(rows.order_by("-pk")[: cursor.limit + 1]), cursor, describe)


def as_page(found: list[Any], cursor: Cursor, describe: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
    """Make a page of `found`, which has one row more than the limit if there is a next page."""
    shown = found[: cursor.limit]
    has_more = len(found) > cursor.limit
    return {"items": [describe(row) for row in shown], "next": str(shown[-1].pk) if has_more else None}
