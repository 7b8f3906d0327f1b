"""Reads a provider's error. The wording is a first guess at whose fault it is."""

import json
import re
from typing import Any

from agents.errors import AgentError, Fault, ProviderRefusal
from agents.net import outbound

_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|maximum context|too long|too many (input )?tokens|token count.*exceeds",
    re.IGNORECASE,
)
_MODERATED = re.compile(r"content[ _](policy|filter)|moderation|safety system|invalid_prompt", re.IGNORECASE)
_ABOUT_ACCESS = re.compile(r"\bkey\b|token|permission|auth|credential|access|account|forbidden", re.IGNORECASE)
_MAX_CHARS = 4000
# An error within a stream may have only a type or a code.
_STATUS_BY_TYPE = {
    "invalid_request_error": 400,
    "invalid_image": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}


class ProviderError(AgentError):
    def __init__(self, fault: Fault, message: str, *, retry_after: float = 0, parameter: str = "") -> None:
        super().__init__(fault, message, retry_after=retry_after)
        self._parameter = parameter

    def position_of(self, parameter: str) -> int | None:
        """Where the error first names `parameter`, or None if it does not."""
        if re.fullmatch(rf"(.*\.)?{re.escape(parameter)}([.\[].*)?", self._parameter):
            return -1
        spelling = "_?".join(map(re.escape, parameter.split("_")))  # some servers answer in camel case
        if "_" in parameter or parameter == "temperature":
            pattern = rf"(?<![\w-]){spelling}(?![\w-])"
        else:  # `stop` and `seed` are ordinary words too
            pattern = rf"""(['"`.]|: |(parameter|argument|field)s? ){spelling}(?![\w-])|\b{spelling}(:| is | must )"""
        found = re.search(pattern, str(self), re.IGNORECASE)
        return found.start() if found else None


def interpret(error: Any, status: int = 200, retry_after: float = 0) -> ProviderError | ProviderRefusal:
    """`error` is a body or its `error` member. Under HTTP 200 its own `code` is the real status."""
    fields = _fields(error)
    metadata = fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}
    code = fields.get("code")
    if status == 200:
        status = _status_in(fields)
    message = _message(fields)
    cause = _fields(metadata["raw"]) if metadata.get("raw") else {}
    if cause:
        message += f": {_message(cause)}"
    detail = f"HTTP {status}: {message}"
    labels = f"{metadata.get('error_type')} {fields.get('type')} {code} {cause.get('type')} {cause.get('code')}"
    # Only a rejected request is judged by its wording: a 5xx may say anything.
    clues = f"{labels} {message}" if status in (400, 403, 422) else labels
    parameter = str(cause.get("param") or fields.get("param") or "")[:200]

    if _TOO_LONG.search(clues):
        return ProviderError(Fault.TOO_LONG, detail, parameter=parameter)
    # OpenRouter's 403, with its numeric code, is moderation. Other providers mean the key's permissions.
    moderated = code == 403 and ("reasons" in metadata or not _ABOUT_ACCESS.search(message))
    if moderated or _MODERATED.search(clues) or metadata.get("error_type") == "refusal":
        return ProviderRefusal(detail)
    if "insufficient_quota" in labels or "credit balance is too low" in clues:
        return ProviderError(Fault.NO_CREDIT, detail)
    return ProviderError(outbound.fault_of(status), detail, retry_after=retry_after, parameter=parameter)


def interpret_typed(error: Any) -> ProviderError | ProviderRefusal:
    """Interpret an error that came under HTTP 200, and whose type stands for its status."""
    fields = _fields(error)
    status = _STATUS_BY_TYPE.get(str(fields.get("code"))) or _STATUS_BY_TYPE.get(str(fields.get("type")), 200)
    return interpret(error, status)


def _fields(error: Any) -> dict[str, Any]:
    """The error's own members, out of the text, list or `error` member that it is wrapped in."""
    if isinstance(error, str):
        try:
            error = json.loads(error)
        except (ValueError, RecursionError):
            return {"message": error}
    if isinstance(error, list) and error:
        error = error[0]
    if not isinstance(error, dict):
        return {"message": str(error)}
    inner = error.get("error")
    if isinstance(inner, dict):
        return inner
    if isinstance(inner, str) and not error.get("message"):
        return error | {"message": inner}
    return error


def _status_in(fields: dict[str, Any]) -> int:
    for name in ("code", "status_code", "status"):
        if re.fullmatch("[0-9]{3}", str(fields.get(name))):
            return int(fields[name])
    return 200


def _message(fields: dict[str, Any]) -> str:
    said = fields.get("message") or fields.get("detail") or fields
    if isinstance(said, dict) and "detail" in said:
        said = said["detail"]
    if isinstance(said, list):
        said = outbound.describe_validation(said)
    return str(said)[:_MAX_CHARS]
