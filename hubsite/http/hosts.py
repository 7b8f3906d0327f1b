"""Which Host and Origin headers the hub answers to."""

import ipaddress
from urllib.parse import urlsplit

from django.conf import settings
from django.http.request import HttpRequest, split_domain_port, validate_host
from django.utils.http import url_has_allowed_host_and_scheme

from agents.support.text import excerpt


def is_allowed(host: str) -> bool:
    domain, _ = split_domain_port(for_django(host))
    return bool(domain) and validate_host(domain, settings.ALLOWED_HOSTS)


def for_django(host: str) -> str:
    """A compose service's name may have an underscore, which Django's own parser refuses."""
    return host.replace("_", "-")


def is_address(host: str) -> bool:
    """Probes and scrapers reach a worker by IP address. That is safe to allow, as DNS rebinding needs a name."""
    try:
        ipaddress.ip_address(split_domain_port(host)[0].strip("[]"))
    except ValueError:
        return False
    return True


def refusal(host: str) -> str:
    return (
        f'This hub does not answer to the host "{excerpt(host)}". Set HUB_PUBLIC_URL to the address that people use, '
        "or add the name to HUB_ALLOWED_HOSTS."
    )


def own_origin(request: HttpRequest) -> str:
    """What links to the hub begin with."""
    return settings.HUB_PUBLIC_URL or f"{request.scheme}://{request.get_host()}"


def safe_next(request: HttpRequest, page: str) -> str:
    """The page to go to after signing in, or "" if it is not one of the hub's."""
    page = page[:2000]
    if page.isprintable() and url_has_allowed_host_and_scheme(page, {request.get_host()}, request.is_secure()):
        return page
    return ""


def is_own_origin(origin: str, host: str) -> bool:
    """The whole origin is compared, since a page on another port of the same machine shares its cookies."""
    if origin and origin == settings.HUB_PUBLIC_URL:
        return True
    public_url = urlsplit(settings.HUB_PUBLIC_URL)
    if not is_allowed(host) or host == public_url.netloc:
        return False
    public_scheme = public_url.scheme or "http"
    return origin in (f"http://{host}", f"{public_scheme}://{host}")
