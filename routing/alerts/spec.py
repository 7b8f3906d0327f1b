"""A webhook as hub.yaml has it."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from agents.config.spec import Spec, Text, check_name
from agents.net.addresses import check_url
from agents.support import secrets
from agents.support.text import unknown
from routing.models.alerts import AlertType

EVENTS = [event.value for event in AlertType if event is not AlertType.TEST]


def _check_address(url: str) -> str:
    if "${" not in url:
        return check_url(url)
    if not secrets.is_reference(url):
        raise ValueError("must be an address, or only the name of a secret that holds one, as in ${HUB_SECRET_NAME}")
    return url


def _check_event(name: str) -> str:
    if name not in EVENTS:
        raise ValueError(f"{unknown('event', name, EVENTS)}; there are {', '.join(EVENTS)}")
    return name


class WebhookSpec(Spec):
    name: Annotated[str, AfterValidator(check_name)]
    url: Annotated[Text, Field(max_length=500), AfterValidator(_check_address)]
    format: Literal["json", "slack"] = "json"
    secret: Annotated[str, Field(max_length=200), AfterValidator(secrets.require_reference)] = ""
    # None: all.
    events: tuple[Annotated[Text, AfterValidator(_check_event)], ...] | None = None
