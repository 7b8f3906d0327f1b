"""`since` and `until` in a query string."""

from datetime import datetime
from typing import Self

from ninja import Field, Schema
from pydantic import ValidationInfo, field_validator, model_validator

from routing.support.moments import check_order, parse_moment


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
