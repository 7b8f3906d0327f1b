"""Identity providers on loopback: a real one to sign in at, and one whose access tokens a test signs itself."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import requests
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet

AUDIENCE = "https://hub.test/api"
CALLBACK = "/login/oidc/callback/"


class SignInProvider:
    """`oidc-provider-mock`. It takes any client, unless it is told to insist on registered ones."""

    def __init__(self, url):
        self.url = url
        # For a `HubProcess`, or for `use`.
        self.env = {"HUB_OIDC_ISSUER": url, "HUB_OIDC_CLIENT_ID": "hub", "HUB_OIDC_CLIENT_SECRET": "a-client-secret"}

    @classmethod
    @contextmanager
    def running(cls, **options):
        from oidc_provider_mock import run_server_in_thread

        with run_server_in_thread(require_nonce=True, **options) as server:
            yield cls(f"http://localhost:{server.server_port}")

    def set_person(self, subject, **claims):
        requests.put(f"{self.url}/users/{subject}", json=claims, timeout=10).raise_for_status()

    def authorize(self, authorization_url, subject):
        """Where the provider then sends the browser."""
        return requests.post(authorization_url, {"sub": subject}, allow_redirects=False, timeout=10).headers["Location"]

    def sign_in(self, hub, subject):
        """A `requests` session at a `HubProcess`."""
        session = requests.Session()
        started = session.get(f"{hub.url}/login/oidc/", allow_redirects=False)
        session.get(self.authorize(started.headers["Location"], subject)).raise_for_status()
        return session

    def sign_in_page(self, page, subject):
        """From the hub's sign-in page, in a browser."""
        # The provider's form names a stylesheet on the internet.
        page.route("https://**/*", lambda route: route.fulfill(content_type="text/css", body=""))
        page.get_by_role("link", name="Sign in with your company account").click()
        page.get_by_placeholder("sub").fill(subject)
        page.get_by_role("button", name="Authorize").click()


class TokenIssuer:
    """Serves discovery and keys, and gives `token_reply` for any code."""

    def __init__(self):
        self.keys = [new_key("first")]
        self.is_down = False
        self.key_fetches = 0
        self.token_reply = (400, {"error": "invalid_grant"})
        # Claims, or a text that is sent as a JWT.
        self.userinfo = {}
        self.userinfo_status = 200
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler_for(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"HUB_OIDC_ISSUER": self.url, "HUB_OIDC_CLIENT_ID": "hub", "HUB_OIDC_AUDIENCE": AUDIENCE}
        self.metadata = {
            "issuer": self.url,
            "jwks_uri": f"{self.url}/keys",
            "authorization_endpoint": f"{self.url}/authorize",
            "token_endpoint": f"{self.url}/token",
            "userinfo_endpoint": f"{self.url}/userinfo",
        }
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def token(self, sub="u1", *, key=None, header=None, **claims):
        """A claim of None is left out."""
        key = key or self.keys[-1]
        now = int(time.time())
        claims = {"iss": self.url, "aud": AUDIENCE, "sub": sub, "iat": now, "exp": now + 600} | claims
        header = {"alg": "ES256", "kid": key.kid} | (header or {})
        return jwt.encode(header, {name: value for name, value in claims.items() if value is not None}, key)

    def sign_in(self, client, sub="u1", *, next_page="", **claims):
        """With Django's test client, and these claims in the ID token. Returns the callback's response."""
        sent = query_of(client.get("/login/oidc/", {"next": next_page}).url)
        id_token = self.token(sub, **{"aud": "hub", "nonce": sent["nonce"]} | claims)
        self.token_reply = (200, {"access_token": "opaque", "token_type": "Bearer", "id_token": id_token})
        return client.get(CALLBACK, {"code": "c", "state": sent["state"]})

    def answer(self, path):
        if self.is_down:
            return 503, {"error": "down"}
        if path == "/keys":
            self.key_fetches += 1
            return 200, KeySet(self.keys).as_dict()
        if path == "/token":
            return self.token_reply
        if path == "/userinfo":
            return self.userinfo_status, self.userinfo
        return 200, self.metadata

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def new_key(kid):
    return ECKey.generate_key("P-256", {"kid": kid})


def use(provider, settings):
    """For a hub in the test's own process."""
    for name, value in provider.env.items():
        setattr(settings, name, value)
    return provider


def _handler_for(issuer):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, document = issuer.answer(self.path)
            self.send_response(status)
            if isinstance(document, str):
                self.send_header("Content-Type", "application/jwt")
            else:
                self.send_header("Content-Type", "application/json")
                document = json.dumps(document)
            self.end_headers()
            self.wfile.write(document.encode())

        def do_POST(self):
            self.do_GET()

        def log_message(self, *args):
            pass

    return Handler
