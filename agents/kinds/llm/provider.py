"""Where a model is served, and with which credentials."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings

from agents.base import THE_HUB, Turn
from agents.config import placeholders
from agents.config.spec import OPENROUTER, ProviderSpec
from agents.errors import Unconfigured
from agents.support import secrets


@dataclass(frozen=True)
class Endpoint:
    name: str
    base_url: str
    headers: Mapping[str, str] = field(repr=False)
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def url(self, path: str) -> str:
        """A query in the base URL, such as Azure's `api-version`, stays after the path."""
        parts = urlsplit(self.base_url)
        return parts._replace(path=f"{parts.path.rstrip('/')}/{path}").geturl()


def endpoint(provider: ProviderSpec | None, agent_id: str = "", turn: Turn | None = None) -> Endpoint:
    """The provider's endpoint, or for None the default one. Raises `Unconfigured` if its key is missing."""
    if provider:
        key = secrets.reveal(provider.api_key)
        has_scheme = " " in provider.api_key
        headers = {"Authorization": key} if has_scheme else _bearer(key)
        if provider.headers:
            values = placeholders.values(agent_id, turn or Turn("", caller=THE_HUB))
            headers |= placeholders.fill_all(provider.headers, values)
        return Endpoint(provider.name, provider.base_url, headers, provider.parameters)
    if not default_is_openrouter():
        return Endpoint("default", settings.HUB_LLM_BASE_URL, _bearer(settings.HUB_LLM_API_KEY))
    key = settings.OPENROUTER_API_KEY or settings.HUB_LLM_API_KEY
    if not key:
        raise Unconfigured("OPENROUTER_API_KEY")
    return Endpoint("openrouter", OPENROUTER, _bearer(key))


def default_is_openrouter() -> bool:
    return settings.HUB_LLM_BASE_URL.rstrip("/") == OPENROUTER


def has_default_model() -> bool:
    try:
        endpoint(None)
    except Unconfigured:
        return False
    return True


def _bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key.removeprefix('Bearer ')}"} if key else {}
