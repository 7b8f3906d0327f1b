"""Where a model is served, and with which credentials."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from agents.base import THE_HUB, Turn
from agents.config import placeholders
from agents.config.apis import Api, api_of
from agents.config.spec import OPENROUTER, ProviderSpec
from agents.errors import Unconfigured
from agents.kinds.llm.wires.base import Wire
from agents.kinds.llm.wires.registry import WIRES
from agents.support import secrets


@dataclass(frozen=True)
class Endpoint:
    name: str
    base_url: str
    api: Api
    headers: Mapping[str, str] = field(repr=False)
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @property
    def wire(self) -> Wire:
        return WIRES[self.api]

    def url(self, path: str) -> str:
        """A query in the base URL, such as Azure's `api-version`, stays after the path."""
        parts = urlsplit(self.base_url)
        return parts._replace(path=parts.path.rstrip("/") + path).geturl()


def api_for(provider: ProviderSpec | None) -> Api:
    """Return the API of a provider, or for None that of the default one."""
    if provider:
        return api_of(provider.base_url, provider.api)
    return api_of(settings.HUB_LLM_BASE_URL, settings.HUB_LLM_API)


def endpoint(provider: ProviderSpec | None, agent_id: str = "", turn: Turn | None = None) -> Endpoint:
    """The provider's endpoint, or for None the default one. Raises `Unconfigured` if its key is missing."""
    api = api_for(provider)
    if provider:
        key = secrets.reveal(provider.api_key)
        has_scheme = " " in provider.api_key
        headers = (_headers(api, "") | {"Authorization": key}) if has_scheme else _headers(api, key)
        if provider.headers:
            values = placeholders.values(agent_id, turn or Turn("", caller=THE_HUB))
            own = placeholders.fill_all(provider.headers, values)
            replaced = {name.lower() for name in own}
            headers = {name: value for name, value in headers.items() if name.lower() not in replaced} | own
        return Endpoint(provider.name, provider.base_url, api, headers, provider.parameters)
    if not default_is_openrouter():
        return Endpoint("default", settings.HUB_LLM_BASE_URL, api, _headers(api, settings.HUB_LLM_API_KEY))
    key = settings.OPENROUTER_API_KEY or settings.HUB_LLM_API_KEY
    if not key:
        raise Unconfigured("OPENROUTER_API_KEY")
    return Endpoint("openrouter", OPENROUTER, api, _headers(api, "") | _headers("chat", key))


def default_is_openrouter() -> bool:
    return settings.HUB_LLM_BASE_URL.rstrip("/") == OPENROUTER


def has_default_model() -> bool:
    try:
        endpoint(None)
    except Unconfigured:
        return False
    return True


def _headers(api: Api, key: str) -> dict[str, str]:
    return WIRES[api].headers(key.removeprefix("Bearer "))
