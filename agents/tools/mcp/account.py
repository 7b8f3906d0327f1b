"""One person's account at an MCP server with `auth: oauth`. The SDK does the protocol, and is loaded on first use."""

import asyncio
import importlib
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

from agents.config.spec import McpServerSpec
from agents.errors import Refusal, Unconfigured
from agents.models import AccountRecord
from agents.net import addresses
from agents.support import database, secrets
from agents.support.extras import missing_extra
from agents.tool_errors import NotConnected
from agents.tools.mcp.account_store import CHALLENGE, AccountStore, stored_server

if TYPE_CHECKING:
    import httpx2
    from mcp.client.oauth import AuthorizationServerMetadata, OAuthApp, OAuthError, OAuthStore, UserAuth

CLIENT_NAME = "Agent Hub"

logger = logging.getLogger(__name__)


class CannotConnect(Exception):
    """Connecting an account failed. The message says why, in words that its person may read."""


class Account:
    def __init__(self, spec: McpServerSpec, person: int) -> None:
        self.spec = spec
        self.store = AccountStore(spec, person)
        self._user_id = str(person)

    async def exists(self) -> bool:
        """Return whether the hub holds tokens for it. Only the server knows whether they still work."""
        return bool(await database.run_with_timeout(self.store.read, AccountRecord.TOKENS))

    async def http_auth(self) -> "UserAuth":
        """Return what adds the person's token to each request for this server, and refreshes it."""
        return (await self._app()).auth(self.spec.url, user_id=self._user_id)

    async def has_lapsed(self) -> bool:
        """Return whether the hub knows that the person must connect again."""
        async with _explained(self.spec):
            status = await (await self.http_auth()).status()
        if status.state != "authorized" or (status.failure and status.failure.kind != "unavailable"):
            return True
        return bool(await database.run_with_timeout(self.store.read, CHALLENGE))

    async def start(self, origin: str, session: str, data: Mapping[str, Any]) -> str:
        """Return the address at which the person consents. Only the same browser session can finish."""
        async with _explained(self.spec):
            from mcp.client.oauth import Challenge

            await self._pin_issuer()
            asked = await database.run_with_timeout(self.store.read, CHALLENGE)
            challenge = Challenge(server_url=self.spec.url, params=asked) if asked else None
            auth = (await self._app(_redirect_uri(self.spec, origin))).auth(self.spec.url, user_id=self._user_id)
            return (await auth.start_authorization(challenge, session_id=session, data=data)).url

    async def finish(self, callback_url: str, session: str) -> Mapping[str, Any]:
        """Exchange the code for tokens, and return the `data` that `start` was given."""
        async with _explained(self.spec):
            app = await self._app()
            result = await app.finish_authorization(callback_url, user_id=self._user_id, session_id=session)
        await database.run_with_timeout(self.store.write, CHALLENGE, None)
        return result.data

    async def disconnect(self) -> bool:
        """Remove all that is kept of the account, and return whether the server has also revoked its tokens."""
        is_revoked = False
        with suppress(CannotConnect):
            async with _explained(self.spec):
                is_revoked = await (await self.http_auth()).delete_tokens()
        await database.run_with_timeout(self.store.records().delete)
        return is_revoked

    async def failure_for(self, error: "OAuthError") -> Exception:
        """Return what a call ends with. It is one person's trouble, so it never counts against an agent."""
        from mcp.client.oauth import AuthorizationRequiredError, OAuthUnavailableError

        if isinstance(error, OAuthUnavailableError):
            logger.warning("A token for the MCP server %s could not be renewed: %s", self.spec.name, error)
            return Refusal(f"your connection to {self.spec.name} cannot be renewed just now. Please try again shortly")
        if isinstance(error, AuthorizationRequiredError) and error.challenge and await self.exists():
            await database.run_with_timeout(self.store.write, CHALLENGE, error.challenge.params)
        return NotConnected(self.spec.name)

    async def _pin_issuer(self) -> None:
        """Remember the authorization server that a client was first used with. No other is sent its secret."""
        unpinned = stored_server(self.spec).filter(issuer="")
        is_unpinned = await database.run_with_timeout(unpinned.exists)
        if self.spec.client_id and is_unpinned:
            found = await find_authorization_server(self.spec)
            await database.run_with_timeout(unpinned.update, issuer=found.issuer)

    async def _app(self, redirect_to: str | None = None) -> "OAuthApp":
        from mcp.client.oauth import RegisteredClient

        spec = self.spec
        client = None
        issuer = await database.run_with_timeout(stored_server(spec).values_list("issuer", flat=True).first)
        if spec.client_id and issuer:
            secret = secrets.reveal(spec.client_secret) or None
            client = RegisteredClient(issuer=issuer, client_id=spec.client_id, client_secret=secret)
        return _new_app(
            spec, self.store, client=client, redirect_uri=redirect_to, allow_fixed_redirect_uri=client is not None
        )


def fixed_redirect_uri(spec: McpServerSpec, origin: str) -> str:
    return f"{origin}/connections/{spec.name}/callback/"


def _redirect_uri(spec: McpServerSpec, origin: str) -> str:
    """Return where people come back to. Each issuer has an address of its own, and a given client has one issuer."""
    fixed = fixed_redirect_uri(spec, origin)
    return fixed if spec.client_id else fixed + "{issuer_hash}/"


async def find_authorization_server(spec: McpServerSpec) -> "AuthorizationServerMetadata":
    async with _explained(spec):
        from mcp.client.oauth import InMemoryOAuthStore

        discovery = await _new_app(spec, InMemoryOAuthStore()).auth(spec.url, user_id="nobody").discover()
    return discovery.authorization_server


def _new_app(spec: McpServerSpec, store: "OAuthStore", **settings: Any) -> "OAuthApp":
    from mcp.client.oauth import OAuthApp, ServerSettings

    server_settings = {spec.url: ServerSettings(scopes=spec.scopes or None, **settings)}
    return OAuthApp(CLIENT_NAME, store=store, server_settings=server_settings, http_client_factory=_guarded_client)


def _guarded_client() -> "httpx2.AsyncClient":
    """Return a client that keeps to the hub's address rule, since a server chooses where these requests go."""
    import httpx2

    async def check_address(request: httpx2.Request) -> None:
        try:
            await addresses.check_host(str(request.url))
        except OSError as error:
            raise httpx2.ConnectError(str(error), request=request) from None
        request.extensions["trace"] = check_peer

    async def check_peer(event: str, details: dict[str, Any]) -> None:
        """Check again before anything is sent, as a name may resolve differently the second time."""
        if event == "connection.connect_tcp.complete":
            stream = details["return_value"]
            try:
                addresses.check_resolved(stream.get_extra_info("server_addr")[0])
            except PermissionError as error:
                await stream.aclose()
                raise httpx2.ConnectError(str(error)) from None

    return httpx2.AsyncClient(event_hooks={"request": [check_address]})


@asynccontextmanager
async def _explained(spec: McpServerSpec) -> AsyncIterator[None]:
    """Load the SDK, and turn its errors into `CannotConnect`. Its messages never hold a token or a code."""
    try:
        sdk = await asyncio.to_thread(importlib.import_module, "mcp.client.oauth")  # takes seconds
    except ImportError:
        raise CannotConnect(f"MCP {missing_extra('mcp')}.") from None
    try:
        yield
    except Unconfigured as error:
        raise CannotConnect(f"An admin must first set {error.setting}.") from None
    except sdk.PreRegistrationRequiredError:
        raise CannotConnect("It does not register clients itself, so an admin must give the hub a client_id.") from None
    except sdk.OAuthError as error:
        if error.reason == "access_denied":
            raise CannotConnect("Access was not given.") from None
        if error.reason in ("unknown_state", "wrong_user", "wrong_session"):
            raise CannotConnect("This attempt has expired, or was begun in another browser. Start again.") from None
        if error.reason == "insecure_server_url":
            raise CannotConnect("An admin must first give the hub an https:// address, in HUB_PUBLIC_URL.") from None
        cause = secrets.loggable(str(error))
        logger.warning("Authorization for the MCP server %s failed: %s", spec.name, cause)
        raise CannotConnect(f"{cause.rstrip('.')}.") from None
