"""Reads an OpenAI-compatible provider's error: whose fault it is decides what the breaker and chain do."""

import re
from typing import Any

from agents import outbound
from agents.errors import AgentError, Fault, Refusal

DECLINED = "The model declined to answer this message."

_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum context|too long|too many (input )?tokens|token count.*exceeds",
    re.IGNORECASE,
)
_MODERATED = re.compile(r"content[ _](policy|filter)|moderation|safety system|invalid_prompt", re.IGNORECASE)
_ABOUT_ACCESS = re.compile(r"\bkey\b|token|permission|auth|credential|access|account|forbidden", re.IGNORECASE)


def interpret(error: Any, status: int = 200, retry_after: float = 0) -> AgentError | Refusal:
    """`error` is the body's `error` member. Under HTTP 200 its own `code` is the real status."""
    fields = error if isinstance(error, dict) else {"message": error}
    metadata = fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}
    code = fields.get("code")
    if status == 200 and str(code).isdecimal():
        status = int(str(code))
    message = str(fields.get("message") or error)
    detail = f"HTTP {status}: {message}"
    labels = f"{metadata.get('error_type')} {fields.get('type')} {code}"
    # Only a rejected request is judged by its wording: a 5xx may say anything.
    clues = f"{labels} {message} {metadata.get('raw')}" if status in (400, 403, 422) else labels

    if _TOO_LONG.search(clues):
        return AgentError(Fault.TOO_LONG, detail)
    # OpenRouter's 403, with its numeric code, is moderation. Other providers mean the key's permissions.
    moderated = code == 403 and ("reasons" in metadata or not _ABOUT_ACCESS.search(message))
    if moderated or _MODERATED.search(clues) or metadata.get("error_type") == "refusal":
        return Refusal(DECLINED, detail=detail)
    if "insufficient_quota" in labels:
        return AgentError(Fault.NO_CREDIT, detail)
    return AgentError(outbound.fault_of(status), detail, retry_after=retry_after)
