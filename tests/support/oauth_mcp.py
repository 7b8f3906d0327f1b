"""A real MCP server with each person's tickets, behind a real OAuth server on another port. Both are the SDK's."""

import asyncio
import secrets
import socket
import threading
import time
from urllib.parse import urlencode

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    ProviderTokenVerifier,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.routes import create_auth_routes
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from mcp.types import ToolAnnotations
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from tests.support import wait_for

TICKETS = {"ann": "Printer jam", "bob": "Lost badge"}
_CONSENT = """<!doctype html><title>Tickets</title><link rel="icon" href="data:,">
<form method="post"><label>Account <input name="account"></label><button>Allow</button></form>"""


class Provider:
    """A refresh token works once, as at a server that rotates them."""

    def __init__(self, issuer):
        self.issuer = issuer
        self.clients, self.asked, self.codes, self.access, self.refresh = {}, {}, {}, {}, {}
        self.issued, self.refreshed = [], []
        self.refresh_seconds = 0

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        self.asked[params.state] = (client, params)
        return f"{self.issuer}/consent?{urlencode({'state': params.state})}"

    async def consent(self, request):
        if request.method == "GET":
            return HTMLResponse(_CONSENT)
        client, params = self.asked[request.query_params["state"]]
        account = (await request.form()).get("account")
        answer = {"error": "access_denied"}
        if account:
            answer = {"code": secrets.token_hex(20)}
            self.codes[answer["code"]] = AuthorizationCode(
                **answer,
                **params.model_dump(exclude={"state", "scopes"}),
                scopes=params.scopes or [],
                expires_at=time.time() + 300,
                client_id=client.client_id,
                subject=account,
            )
        back = construct_redirect_uri(str(params.redirect_uri), state=params.state, iss=self.issuer, **answer)
        return RedirectResponse(back, 303)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(self.codes.pop(authorization_code.code))

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshed.append(refresh_token.subject)
        self.refresh.pop(refresh_token.token, None)
        await asyncio.sleep(self.refresh_seconds)
        return self._issue(refresh_token)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.revoke(token.subject)

    def revoke(self, account):
        self.access = {token: each for token, each in self.access.items() if each.subject != account}
        self.refresh = {token: each for token, each in self.refresh.items() if each.subject != account}

    def _issue(self, grant):
        access, refresh = secrets.token_hex(12), secrets.token_hex(12)
        fields = grant.model_dump(include={"client_id", "scopes", "resource", "subject"})
        self.access[access] = AccessToken(token=access, **fields)
        self.refresh[refresh] = RefreshToken(token=refresh, **fields)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600, scope=" ".join(grant.scopes))


class TicketServer:
    def __init__(self, *, registers_clients=True):
        sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
        self.issuer, origin = (f"http://127.0.0.1:{each.getsockname()[1]}" for each in sockets)
        self.url = f"{origin}/mcp"
        self.provider = Provider(self.issuer)
        # The Authorization header of each request to the MCP server that had one.
        self.bearers = []
        # By path, at either server: what answers in its place.
        self.overrides = {}
        self.settings = AuthSettings(
            issuer_url=self.issuer, resource_server_url=self.url, required_scopes=["read"], validate_token_resource=True
        )
        registration = ClientRegistrationOptions(enabled=registers_clients)
        routes = create_auth_routes(
            self.provider, self.settings.issuer_url, None, registration, RevocationOptions(enabled=True)
        )
        oauth = Starlette(routes=[*routes, Route("/consent", self.provider.consent, methods=["GET", "POST"])])
        self._running = [self._serve(app, each) for app, each in zip([oauth, self._mcp_app()], sockets, strict=True)]

    def expire_access_tokens(self):
        self.provider.access.clear()

    def answer(self, path, status, headers=None):
        self.overrides[path] = Response(status_code=status, headers=headers)

    def stop(self):
        for server, _ in self._running:
            server.should_exit = server.force_exit = True
        for _, thread in self._running:
            thread.join()

    def _mcp_app(self):
        verifier = ProviderTokenVerifier(self.provider)
        server = MCPServer("tickets", log_level="ERROR", token_verifier=verifier, auth=self.settings)

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        def mine() -> str:
            """Show your tickets."""
            return TICKETS[get_access_token().subject]

        @server.tool()
        def close() -> str:
            return f"Closed: {TICKETS[get_access_token().subject]}"

        @server.tool(annotations=ToolAnnotations(read_only_hint=True))
        def debug() -> str:
            return f"You sent {get_access_token().token}"

        return server.streamable_http_app()

    def _serve(self, app, listener):
        async def watched(scope, receive, send):
            if scope.get("path") == "/mcp":
                self.bearers += [value.decode() for name, value in scope["headers"] if name == b"authorization"]
            await self.overrides.get(scope.get("path"), app)(scope, receive, send)

        server = uvicorn.Server(uvicorn.Config(watched, log_config=None, log_level="critical", ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        wait_for(lambda: server.started)
        return server, thread
