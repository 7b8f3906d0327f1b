"""The placeholders in a remote agent's id and headers."""

import hashlib
import re
import uuid
from collections.abc import Mapping
from urllib.parse import quote

from agents.base import Turn
from agents.support import secrets

DEFAULT_REMOTE_ID = "{id}-{conversation}"

_FIELD = re.compile(r"\$\{\w+\}|\{(id|conversation|user|turn_token)\}")


def check_remote_id(template: str) -> str:
    if "$" in template or "{turn_token}" in template or re.search("[{}]", _FIELD.sub("", template)):
        raise ValueError("may use only {id}, {conversation} and {user}")
    return template


def values(agent_id: str, turn: Turn | None) -> dict[str, str]:
    """Each placeholder's value. Callers choose conversation ids, so `{conversation}` is hashed with the caller's id."""
    if turn is None:  # a health check
        return {"id": agent_id, "conversation": "", "user": "", "turn_token": ""}
    # The salt is deleted with the conversation, so that the remote agent starts afresh too.
    salt = turn.state.setdefault("salt", uuid.uuid4().hex)
    private = hashlib.sha256(f"{turn.caller.id}\x00{turn.conversation}\x00{salt}".encode()).hexdigest()[:24]
    user = turn.caller.user or turn.caller.name
    return {"id": agent_id, "conversation": private, "user": user, "turn_token": turn.token}


def fill(template: str, given: Mapping[str, str]) -> str:
    """Fills placeholders and secrets in one pass, so that a user's name can never be read as the name of a secret."""

    def substitute(match: re.Match[str]) -> str:
        placeholder = match[1]
        if placeholder:
            return quote(given[placeholder], "@")
        return secrets.reveal(match[0])

    return _FIELD.sub(substitute, template)


def fill_all(templates: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    return {name: fill(template, given) for name, template in templates.items()}
