"""Every setting that the hub reads from the environment or from `.env`, with its default."""

import json
import os
import re
from difflib import get_close_matches
from importlib.util import find_spec
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import SplitResult, urlsplit

from django.core.exceptions import ImproperlyConfigured
from pydantic import AfterValidator, BaseModel, BeforeValidator, DirectoryPath, Field, ValidationError, model_validator

from agents.config.apis import api_of, check_parameters_for, split_endpoint
from agents.config.problems import describe, problems
from agents.config.spec import OPENROUTER, Parameters, Price
from agents.net.addresses import check_secure_url, check_url
from agents.support.extras import missing_extra
from hubsite.boot import dotenv_file
from routing.support.rate import Rate

MAX_DAYS = 36_500
_NEEDED_FOR_WORKERS = ("DATABASE_URL", "REDIS_URL", "DJANGO_SECRET_KEY")


def _entries(text: str) -> list[str]:
    """Split a list that is written with commas or spaces."""
    return text.replace(",", " ").split()


def _parse_origin(url: str) -> str:
    parts = urlsplit(check_url(url))
    if parts.path.strip("/") or parts.query:
        raise ValueError("must have no path: the hub is served at the root of its host")
    default_port = {"http": ":80", "https": ":443"}[parts.scheme]
    return f"{parts.scheme}://{parts.netloc.lower().removesuffix(default_port)}"


def _check_issuer(url: str) -> str:
    parts = urlsplit(check_secure_url(url))
    if parts.query or parts.fragment or "/.well-known/" in parts.path:
        raise ValueError("must be the issuer alone, such as https://id.example.com/realms/staff")
    return url


def _parse_scopes(text: str) -> list[str]:
    scopes = _entries(text)
    if "openid" not in scopes:
        raise ValueError('must include openid, without which nobody can sign in, as in "openid profile email"')
    return scopes


def _parse_modules(text: str) -> list[str]:
    """Read a list of modules, each given by its name or by its file's path under the working directory."""
    return [path.removeprefix("./").removesuffix(".py").replace("/", ".") for path in _entries(text)]


def _parse_host_names(text: str) -> list[str]:
    """A host is matched by its name alone, so a scheme or a port that was typed with it is left off."""
    names = []
    for entry in _entries(text.lower()):
        found = re.fullmatch(r"(?:https?://)?([a-z0-9_.-]+|\[[0-9a-f:.]+\]|\*\.[a-z0-9_.-]+|\*)(?::[0-9]+)?/?", entry)
        if not found:
            raise ValueError(f'"{entry}" is not a host name. Write names with commas, as in hub,host.docker.internal')
        names.append(found[1].replace("*.", "."))
    return names


def _parse_proxies(text: str) -> list[IPv4Network | IPv6Network]:
    if text.lower() == "none":
        return []
    networks = []
    for entry in _entries(text):
        try:
            networks.append(ip_network(entry, strict=False))
        except ValueError:
            raise ValueError(
                f'"{entry}" is not an IP address or network. Write them with commas, as in 10.0.0.5,172.18.0.0/16'
            ) from None
    return networks


def _parse_masked_kinds(text: str) -> list[str]:
    if text.lower() == "none":
        return []
    kinds = _entries(text)
    if not kinds:
        raise ValueError("must name kinds of secret, as in cards,credentials, or be the word none")
    return kinds


def _parse_json(text: str, example: str = '{"reasoning_effort": "low"}') -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise ValueError(f"must be JSON, such as {example}: {error}") from None


def _parse_price(text: str) -> Any:
    return _parse_json(text, '{"input": 0.3, "output": 2.5}')


def _parse_storage(text: str) -> Any:
    example = '{"BACKEND": "storages.backends.s3.S3Storage", "OPTIONS": {"bucket_name": "hub"}}'
    storage = _parse_json(text, example)
    if not (isinstance(storage, dict) and isinstance(storage.get("BACKEND"), str)):
        raise ValueError(f"must name a BACKEND, as in {example}")
    package = storage["BACKEND"].partition(".")[0]
    if not (package and find_spec(package)):
        raise ValueError(f'its BACKEND is in "{package}", which is not installed')
    return storage


def _parse_service_url(url: str, library: str, *schemes: str) -> SplitResult:
    """Error messages never quote the URL, because it may contain a password."""
    try:
        parts = urlsplit(url)
        _ = parts.port  # raises ValueError if the port is invalid
        if "@" in parts.path + parts.query + parts.fragment:
            raise ValueError
    except ValueError:
        raise ValueError("is not a valid URL. Percent-encode any of : / ? # [ ] @ in its password") from None
    if parts.scheme not in schemes:
        raise ValueError(f"must begin with {schemes[0]}://")
    if not find_spec(library):
        raise ValueError(missing_extra("cluster"))
    return parts


def _check_postgresql_url(url: str) -> str:
    parts = _parse_service_url(url, "psycopg", "postgresql", "postgres")
    if not parts.path.strip("/"):
        raise ValueError("must end in the name of a database")
    return url


def _check_redis_url(url: str) -> str:
    _parse_service_url(url, "redis", "redis", "rediss", "unix")
    from redis.asyncio import ConnectionPool

    try:
        pool = ConnectionPool.from_url(url)
        pool.connection_class(**pool.connection_kwargs)  # checks the options without connecting
    except TypeError as error:
        raise ValueError(f"has an unknown option, {str(error).split()[-1]}") from None
    return url


_Rate = Annotated[str, AfterValidator(lambda text: str(Rate.parse(text)))]


class Environment(BaseModel):
    HUB_DATA_DIR: Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())] = Field(
        Path("hub-data"), validate_default=True
    )
    HUB_PUBLIC_URL: Annotated[str, AfterValidator(_parse_origin)] = ""
    HUB_ALLOWED_HOSTS: Annotated[list[str], BeforeValidator(_parse_host_names)] = []
    HUB_TRUSTED_PROXIES: Annotated[list[IPv4Network | IPv6Network], BeforeValidator(_parse_proxies)] = Field(
        "127.0.0.0/8,::1", validate_default=True
    )
    HUB_PLUGINS: Annotated[list[str], BeforeValidator(_parse_modules)] = []
    HUB_DOCS_DIR: Annotated[DirectoryPath | None, BeforeValidator(os.path.expanduser)] = None
    HUB_LOG_LEVEL: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], BeforeValidator(str.upper)] = "INFO"
    HUB_LOG_FORMAT: Annotated[Literal["text", "json"], BeforeValidator(str.lower)] = "text"
    HUB_TRACE_URL: Annotated[str, AfterValidator(check_url)] = ""
    HUB_GRACE_SECONDS: float = Field(10, ge=0, le=3600)
    HUB_MAX_REQUESTS: int = Field(2000, ge=1)
    HUB_RETENTION_DAYS: float = Field(0, ge=0, le=MAX_DAYS)
    HUB_LOG_TEXT: bool = True
    # None: every kind that the hub can detect.
    HUB_MASK: Annotated[list[str] | None, BeforeValidator(_parse_masked_kinds)] = None
    HUB_FILE_STORAGE: Annotated[dict[str, Any], BeforeValidator(_parse_storage)] = {}

    DATABASE_URL: Annotated[str, AfterValidator(_check_postgresql_url)] = ""
    REDIS_URL: Annotated[str, AfterValidator(_check_redis_url)] = ""
    DJANGO_SECRET_KEY: str = ""

    HUB_OIDC_ISSUER: Annotated[str, Field(max_length=499), AfterValidator(_check_issuer)] = ""
    HUB_OIDC_CLIENT_ID: str = ""
    HUB_OIDC_CLIENT_SECRET: str = ""
    HUB_OIDC_SCOPES: Annotated[list[str], BeforeValidator(_parse_scopes)] = []
    HUB_OIDC_GROUPS_CLAIM: str = "groups"
    HUB_OIDC_AUDIENCE: str = ""

    OPENROUTER_API_KEY: str = ""
    HUB_LLM_BASE_URL: Annotated[str, AfterValidator(check_url)] = OPENROUTER
    HUB_LLM_API: Annotated[Literal["", "chat", "responses", "messages"], BeforeValidator(str.lower)] = ""
    HUB_LLM_API_KEY: str = ""
    HUB_AGENT_MODEL: str = "~anthropic/claude-sonnet-latest"
    HUB_ROUTER_MODEL: str = ""
    HUB_ROUTER_PARAMETERS: Annotated[Parameters, BeforeValidator(_parse_json)] = {}
    HUB_ROUTER_PRICE: Annotated[Price | None, BeforeValidator(_parse_price)] = None
    HUB_ROUTER_THRESHOLD: float = Field(0.9, ge=0, le=1)
    HUB_ROUTER_TIMEOUT: float = Field(4, gt=0, le=600)
    HUB_LEARN: Annotated[Literal["on", "review", "off"], BeforeValidator(str.lower)] = "on"
    HUB_LEARN_SAMPLE: float = Field(0, ge=0, le=1)
    HUB_ENCODER: str = "Xenova/all-MiniLM-L6-v2"

    HUB_RATE_LIMIT: _Rate = "60/minute"
    HUB_PUBLIC_CHAT: bool = False
    HUB_PUBLIC_RATE_LIMIT: _Rate = "10/minute"
    HUB_MAX_INSTANCES: int = Field(1000, ge=0)
    HUB_IDLE_SECONDS: float = Field(300, gt=0)
    HUB_LIST_INSTANCES: bool = False
    HUB_CHECK_SECONDS: float = Field(15, gt=0)
    HUB_CONVERSATION_LIMIT: int = Field(200, ge=1)
    HUB_APPROVAL_SECONDS: float = Field(86400, gt=0, le=10**8)
    HUB_HISTORY_CHARS: int = Field(64_000, ge=0)

    @property
    def lacks_for_workers(self) -> str:
        return " and ".join(name for name in _NEEDED_FOR_WORKERS if not getattr(self, name))

    @model_validator(mode="after")
    def _check_cluster_settings(self) -> Self:
        if self.REDIS_URL and self.lacks_for_workers:
            raise ValueError(f"REDIS_URL is for several workers, which also need {self.lacks_for_workers}.")
        return self

    @model_validator(mode="after")
    def _settle_default_provider(self) -> Self:
        """Take the API's path off the base URL, since a provider's manual often gives the whole endpoint."""
        self.HUB_LLM_BASE_URL, named = split_endpoint(self.HUB_LLM_BASE_URL)
        if named in ("responses", "messages") and not self.HUB_LLM_API:
            self.HUB_LLM_API = named
        api = api_of(self.HUB_LLM_BASE_URL, self.HUB_LLM_API)
        for problem in check_parameters_for(api, self.HUB_ROUTER_PARAMETERS):
            raise ValueError(f"HUB_ROUTER_PARAMETERS: {problem}.")
        return self

    @model_validator(mode="after")
    def _check_provider_settings(self) -> Self:
        """Without the client's id, the hub could not know which audience marks an ID token."""
        if self.HUB_OIDC_ISSUER and not self.HUB_OIDC_CLIENT_ID:
            raise ValueError("HUB_OIDC_ISSUER also needs HUB_OIDC_CLIENT_ID, the hub's client at that provider.")
        for name in ("HUB_OIDC_CLIENT_ID", "HUB_OIDC_CLIENT_SECRET", "HUB_OIDC_SCOPES", "HUB_OIDC_AUDIENCE"):
            if getattr(self, name) and not self.HUB_OIDC_ISSUER:
                raise ValueError(f"{name} also needs HUB_OIDC_ISSUER, the address of the identity provider.")
        return self


def misspelt() -> list[str]:
    """Return a warning for each variable whose name is close to a setting's, and which is therefore ignored."""
    warnings = []
    for name in sorted(os.environ):
        if name in Environment.model_fields or name.startswith("HUB_SECRET_"):
            continue
        matches = get_close_matches(name.upper(), Environment.model_fields, n=1, cutoff=0.85)
        if matches:
            warnings.append(f"{name} is not a setting. Did you mean {matches[0]}?")
    return warnings


def read() -> Environment:
    """Read the settings. The real environment wins over `.env`, and an empty value means the default.

    pydantic-settings would skip a mistyped line of `.env` in silence, and leave secrets out of the environment.
    """
    dotenv_file.load(Environment.model_fields)
    given = {}
    for name in Environment.model_fields:
        value = os.environ.get(name, "").strip()
        if value:
            given[name] = value
    try:
        return Environment.model_validate(given)
    except ValidationError as error:
        raise ImproperlyConfigured("\n".join(map(describe, problems(error)))) from None
