"""Secrets stay in the environment. Configuration names them as ${HUB_SECRET_NAME} and nothing else."""

import json
import os
import re
from collections.abc import Mapping
from urllib.parse import quote

from agents.detection import scrub
from agents.errors import Unconfigured
from agents.support.text import excerpt, storable

_REFERENCE = re.compile(r"\$\{(HUB_SECRET_[A-Z0-9_]+)\}")
_SECRET_VARIABLES = ("HUB_SECRET_", "HUB_LLM_API_KEY", "OPENROUTER_API_KEY", "HUB_OIDC_CLIENT_SECRET")
_CREDENTIAL_HEADER = re.compile("auth|key|token|secret|cookie|password|credential|signature", re.IGNORECASE)
# The short ones must end a word: GIT_AUTHOR_NAME holds no secret.
_CREDENTIAL_VARIABLE = re.compile(
    "(?:auth|authorization|keys?|tokens?)(?![a-z])|secret|cookie|password|credential|signature", re.IGNORECASE
)
_TURN_TOKEN = re.compile(r"([A-Za-z-]+[ =])?\{turn_token\}")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_NOT_A_REFERENCE = "must name a secret, as in ${HUB_SECRET_NAME}; put the value itself in that environment variable"


def is_reference(value: str) -> bool:
    return bool(_REFERENCE.fullmatch(value))


def require_reference(value: str) -> str:
    """Accept only a reference to a secret, optionally after a scheme such as `Bearer`."""
    if value and not re.fullmatch(rf"([A-Za-z-]+[ =])?{_REFERENCE.pattern}", value):
        raise ValueError(_NOT_A_REFERENCE)
    return value


def require_bare_reference(value: str) -> str:
    if value and not is_reference(value):
        raise ValueError(_NOT_A_REFERENCE)
    return value


def check_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if name.lower() in ("content-length", "transfer-encoding", "connection"):
            raise ValueError(f"{name} is for the hub to set")
        is_credential = _CREDENTIAL_HEADER.search(name) and not _TURN_TOKEN.fullmatch(value)
        _check_entry(name, value, is_credential=bool(is_credential))
    return headers


def check_environment(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        # With a number, as in MAX_TOKENS=100, tokens are being counted.
        telling = name.lower().replace("tokens", "") if value.isdigit() else name
        _check_entry(name, value, is_credential=bool(_CREDENTIAL_VARIABLE.search(telling)))
    return variables


def _check_entry(name: str, value: str, *, is_credential: bool) -> None:
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError(f'"{name}" is not a valid name')
    if not value.isprintable():
        raise ValueError(f"{name} contains a line break or another control character")
    if "${" in _REFERENCE.sub("", value):
        raise ValueError(f"{name} may name only variables that begin with HUB_SECRET_")
    if is_credential:
        try:
            require_reference(value)
        except ValueError as error:
            raise ValueError(f"{name} {error}") from None


def reveal(value: str) -> str:
    def lookup(reference: re.Match[str]) -> str:
        secret = os.environ.get(reference[1], "").strip()
        if not secret:
            raise Unconfigured(reference[1])
        return secret

    return _REFERENCE.sub(lookup, value)


def reveal_all(values: Mapping[str, str]) -> dict[str, str]:
    return {name: reveal(value) for name, value in values.items()}


def redact(text: str) -> str:
    """Replace each of the hub's secrets with its variable's name, and any card or key with what it is."""
    for name, secret in os.environ.items():
        if name.startswith(_SECRET_VARIABLES) and len(secret.strip()) >= 4:
            # One of several lines, such as a private key, may be logged a line at a time.
            lines = [line.strip() for line in secret.splitlines() if len(line.strip()) >= 8]
            for piece in (secret.strip(), *lines):
                for spelling in _spellings(piece):
                    text = text.replace(spelling, f"[{name}]")
    return scrub(text)


def _spellings(secret: str) -> list[str]:
    """Return the secret as it stands in JSON, in Python's notation and in a URL, longest first."""
    in_quotes = [json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret)]
    in_url = quote(secret, safe="", errors="surrogateescape")
    return sorted({secret, in_url, *(each[1:-1] for each in in_quotes)}, key=len, reverse=True)


def loggable(detail: str) -> str:
    return excerpt(storable(redact(detail)), 500)
