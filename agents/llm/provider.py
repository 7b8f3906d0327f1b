"""Where a model is served, and with which credentials."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from django.conf import settings

from agents import secrets
from agents.errors import Unconfigured
from agents.spec import ProviderSpec

OPENROUTER = "https://openrouter.ai/api/v1"


@dataclass(frozen=True)
class Endpoint:
    name: str
    base_url: str
    headers: Mapping[str, str] = field(repr=False)

    @property
    def is_openrouter(self) -> bool:
        return self.base_url == OPENROUTER


def endpoint(provider: ProviderSpec | None) -> Endpoint:
    """The provider's endpoint, or for None the default one. Raises `Unconfigured` if its key is missing."""
    if provider:
        headers = secrets.reveal_all(provider.headers)
        return Endpoint(
            provider.name, provider.base_url.rstrip("/"), _bearer(secrets.reveal(provider.api_key)) | headers
        )
    base_url = settings.HUB_LLM_BASE_URL.rstrip("/")
    if base_url != OPENROUTER:
        return Endpoint("default", base_url, _bearer(settings.HUB_LLM_API_KEY))
    if key := settings.OPENROUTER_API_KEY or settings.HUB_LLM_API_KEY:
        return Endpoint("openrouter", base_url, _bearer(key))
    raise Unconfigured("OPENROUTER_API_KEY")


def has_default_model() -> bool:
    try:
        endpoint(None)
    except Unconfigured:
        return False
    return True


def _bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key.removeprefix('Bearer ')}"} if key else {}
