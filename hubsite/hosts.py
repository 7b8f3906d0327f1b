"""Which Host and Origin headers the hub answers to."""

from urllib.parse import urlsplit

from django.conf import settings
from django.http.request import split_domain_port, validate_host

from agents.text import excerpt


def is_allowed(host: str) -> bool:
    domain, _ = split_domain_port(host)
    return bool(domain) and validate_host(domain, settings.ALLOWED_HOSTS)


def refusal(host: str) -> str:
    return f'This hub does not answer to the host "{excerpt(host)}". Set HUB_PUBLIC_URL to the address that people use.'


def is_own_origin(origin: str, host: str) -> bool:
    """The whole origin is compared, since a page on another port of the same machine shares its cookies."""
    if origin and origin == settings.HUB_PUBLIC_URL:
        return True
    is_public = host == urlsplit(settings.HUB_PUBLIC_URL).netloc
    return is_allowed(host) and not is_public and origin == f"http://{host}"
