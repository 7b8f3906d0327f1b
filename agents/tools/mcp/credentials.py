"""What one connection to an MCP server sends for a person, and what it makes of being refused."""

import json
from collections import deque
from typing import TYPE_CHECKING, Any

from agents.config.spec import McpServerSpec
from agents.errors import Refusal
from agents.tool_errors import NotConnected
from agents.tools.mcp.account import Account
from agents.tools.mcp.exchange import McpExchange

if TYPE_CHECKING:
    from mcp.client.oauth import OAuthError, UserAuth

_TOKENS_REMEMBERED = 8
# Anything shorter would be found in ordinary text.
_SHORTEST_TOKEN = 8


class Credentials:
    """For a server without `auth: oauth`, this sends nothing and judges nothing."""

    def __init__(self, spec: McpServerSpec, person: int | None) -> None:
        self._spec = spec
        self._account = Account(spec, person) if spec.uses_oauth and person else None
        self._sent: deque[str] = deque(maxlen=_TOKENS_REMEMBERED)
        self._last_status: int | None = None

    async def http_auth(self) -> "UserAuth | None":
        return await self._account.http_auth() if self._account else None

    async def note(self, response: Any) -> None:
        """A hook for the HTTP client."""
        if response.request.method == "POST":
            self._last_status = response.status_code
        token = response.request.headers.get("Authorization", "").removeprefix("Bearer ")
        if self._account and len(token) >= _SHORTEST_TOKEN and token not in self._sent:
            self._sent.append(token)

    def hide(self, value: Any) -> Any:
        """Return a text or a JSON value without the person's tokens, which a server may quote."""
        if not self._sent:
            return value
        text = json.dumps(value)
        for token in self._sent:
            text = text.replace(json.dumps(token)[1:-1], "[token]")
        return json.loads(text)

    async def raise_if_refused(self, error: Exception | None, exchange: McpExchange | None = None) -> None:
        """Raise if the failure is down to the account, and not the server. With no `exchange`, connecting failed."""
        if not self._spec.uses_oauth or error is None:
            return
        status = exchange.status if exchange else self._last_status
        if self._account is None:
            if status in (401, 403):
                raise NotConnected(self._spec.name)
            return
        oauth_error = _oauth_error_in(error)
        if oauth_error:
            raise await self._account.failure_for(oauth_error)
        if status in (403, 429):
            raise Refusal(f"{self._spec.name} refused this for your account (HTTP {status})")


def _oauth_error_in(error: BaseException | None) -> "OAuthError | None":
    from mcp.client.oauth import OAuthError

    while error is not None:
        if isinstance(error, OAuthError):
            return error
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    return None
