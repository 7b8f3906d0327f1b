"""A provider speaks one of three APIs. This says which, and what that rules out in its configuration."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal
from urllib.parse import urlsplit

Api = Literal["chat", "responses", "messages"]

# What the hub adds to a base URL.
PATHS: dict[Api, str] = {"chat": "/chat/completions", "responses": "/responses", "messages": "/messages"}
# The other two APIs carry the prompt in these. To a chat server they are parameters like any other.
PROMPT_FIELDS = ("input", "instructions", "system")

_BY_HOST: dict[str | None, Api] = {"api.openai.com": "responses", "api.anthropic.com": "messages"}


def api_of(base_url: str, stated: Api | Literal[""]) -> Api:
    """Return the API that is stated, or else the one that the host is known to speak."""
    return stated or _BY_HOST.get(urlsplit(base_url).hostname, "chat")


def split_endpoint(url: str) -> tuple[str, Api | None]:
    """Return the URL less any API's path that it ends in, and that API."""
    parts = urlsplit(url)
    path = parts.path.rstrip("/")
    for api, ending in PATHS.items():
        if path.endswith(ending):
            return parts._replace(path=path.removesuffix(ending)).geturl(), api
    return url, None


def check_parameters_for(api: Api, parameters: Mapping[str, Any]) -> Iterator[str]:
    """Yield a problem for each parameter that would take the place of the prompt on this API."""
    if api == "chat":
        return
    for name in PROMPT_FIELDS:
        if name in parameters:
            yield f'"{name}" is for the hub to set on the {api} API; leave it out'
