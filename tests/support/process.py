"""A real hub: `agenthub` in a folder of its own."""

import functools
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import requests
import yaml
from django.contrib.auth.hashers import PBKDF2PasswordHasher

from tests.support import wait_for
from tests.support.forked import ITERATIONS, Forked
from tests.support.services import ON_POSTGRES, free_port, is_listening, postgres

ROOT = Path(__file__).parents[2]
_READ_BY_THE_HUB = ("HUB_", "DATABASE_URL", "REDIS_URL", "DJANGO_SECRET_KEY", "OPENROUTER_", "OTEL_")
PASSWORD = "a-long-test-password"


@functools.cache
def _hashed_password():
    return PBKDF2PasswordHasher().encode(PASSWORD, "a-salt-that-is-long-enough", ITERATIONS)


@functools.cache
def _migrated_database():
    hub = HubProcess(Path(tempfile.mkdtemp(dir=os.environ["HUB_DATA_DIR"])), DATABASE_URL="")
    hub.run("migrate")
    return hub.data / "hub.sqlite3"


def _can_fork(env):
    """Any other variable may be one that Python, or a library, reads as it starts."""
    changed = {name for name, value in env.items() if os.environ.get(name) != value}
    changed -= {"PYTHONPATH", "PYTEST_CURRENT_TEST"}
    return env["PYTHONPATH"] == str(ROOT) and all(name.startswith(_READ_BY_THE_HUB) for name in changed)


class HubProcess:
    certificate = True

    def __init__(self, folder, **env):
        self.folder = folder
        self.data = folder / "hub-data"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("DJANGO_", "PYTHON"))}
        self.env = inherited | {"HUB_DATA_DIR": str(self.data), "PYTHONPATH": str(ROOT)} | env
        if ON_POSTGRES and "DATABASE_URL" not in env:
            self.env["DATABASE_URL"] = postgres().new_database()
        self.process = None
        self.port = 0

    def run(self, *args, stdin="", check=True, **env):
        with tempfile.TemporaryDirectory() as folder:
            streams = [Path(folder, name) for name in ("in", "out", "err")]
            streams[0].write_text(stdin)
            process = self._spawn(args, streams, self.env | env)
            try:
                code = process.wait(120)
            finally:
                process.kill()
            done = subprocess.CompletedProcess(args, code, streams[1].read_text(), streams[2].read_text())
        assert "Traceback" not in done.stderr, done.stderr
        assert not check or done.returncode == 0, done.stderr
        return done

    def write(self, config, name="hub.yaml"):
        path = self.folder / name
        path.write_text(config if isinstance(config, str) else yaml.safe_dump(config))
        return path

    def start(self, *args):
        """A restart keeps the port. To have a new hub make its own tables, `launch` it."""
        if "DATABASE_URL" not in self.env and self.env["HUB_DATA_DIR"] == str(self.data) and not self.data.exists():
            self.data.mkdir(mode=0o700)
            shutil.copy(_migrated_database(), self.data)
        return self.launch(*args).await_ready()

    def launch(self, *args):
        log = self.folder / "server.log"
        self.process = self._spawn(["serve", "--port", self.port, *args], [Path(os.devnull), log, log], self.env)
        return self

    def _spawn(self, args, streams, env):
        argv = [str(each) for each in (ROOT / "manage.py", *args)]
        stdin, stdout, stderr = streams
        stdout.write_text("")
        stderr.write_text("")
        if _can_fork(env):
            return Forked(argv, streams, self.folder, env)
        with stdin.open() as source, stdout.open("a") as out, stderr.open("a") as err:
            return subprocess.Popen(
                [sys.executable, *argv], stdin=source, stdout=out, stderr=err, cwd=self.folder, env=env
            )

    def await_ready(self):
        wait_for(lambda: "is ready at" in self.log or self.process.poll() is not None, 90)
        assert self.process.poll() is None, self.log
        self.port = int(re.search(r"is ready at .*127\.0\.0\.1:(\d+)", self.log)[1])
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(20)
            finally:
                self.process.kill()

    @property
    def log(self):
        return (self.folder / "server.log").read_text()

    def populate(self, keys=None):
        """Add keys and users: the superuser `owner`, `teammate`, `outsider`, and `auditor`, who may view the log."""
        script = f"""
import json
from django.contrib.auth.models import Permission, User
from routing.models import Key
password = {_hashed_password()!r}
for name in ("owner", "teammate", "outsider"):
    User.objects.create(username=name, password=password, is_staff=name == "owner", is_superuser=name == "owner")
auditor = User.objects.create(username="auditor", password=password, is_staff=True)
auditor.user_permissions.set(Permission.objects.filter(codename__in=["view_decision", "view_toolcall"]))
print(json.dumps({{name: Key(name=name, **fields).issue() for name, fields in {keys or {}!r}.items()}}))
Key.objects.filter(name="revoked").update(revoked="2020-01-01T00:00Z")
"""
        self.keys = json.loads(self.run("shell", "--no-imports", "-c", script).stdout)
        return self.keys

    def request(self, method, path, body=None, key="main", headers=None, **more):
        authorization = {"Authorization": f"Bearer {self.keys.get(key, key)}"} if key else {}
        headers = authorization | (headers or {})
        more = {"timeout": 30, "verify": self.certificate, **more}
        return requests.request(method, self.url + path, json=body, headers=headers, **more)

    def post(self, path, body=None, key="main", **more):
        return self.request("POST", path, body, key, **more)

    def get(self, path, key="main", **more):
        return self.request("GET", path, key=key, **more)

    def chat(self, message, key="main", **fields):
        response = self.post("/api/chat", {"message": message, **fields}, key)
        assert response.status_code == 200, response.text
        return response.json()

    def try_sign_in(self, username, password):
        session, url = requests.Session(), f"{self.url}/login/"
        session.get(url, verify=self.certificate)
        form = {"username": username, "password": password, "csrfmiddlewaretoken": session.cookies["hub_csrf"]}
        return session, session.post(url, form, headers={"Origin": self.url}, verify=self.certificate)

    def sign_in(self, username):
        session, response = self.try_sign_in(username, PASSWORD)
        response.raise_for_status()
        assert "hub_session" in session.cookies
        return session

    def query(self, sql, *parameters):
        if url := self.env.get("DATABASE_URL"):
            with psycopg.connect(url, autocommit=True) as connection:
                cursor = connection.execute(sql.replace("?", "%s"), parameters or None)
                return cursor.fetchall() if cursor.description else []
        with closing(sqlite3.connect(self.data / "hub.sqlite3", isolation_level=None)) as connection:
            return connection.execute(sql, parameters).fetchall()


def events(response):
    """The name and data of each server-sent event, as it arrives."""
    name = "message"
    for line in response.iter_lines(chunk_size=None, decode_unicode=True):
        if line.startswith("event: "):
            name = line.removeprefix("event: ")
        elif line.startswith("data: "):
            data = line.removeprefix("data: ")
            yield name, data if data == "[DONE]" else json.loads(data)
            name = "message"


@contextmanager
def listening(*command):
    """Runs a server that takes its port as its last argument. Yields its URL."""
    port = free_port()
    with subprocess.Popen([*map(str, command), str(port)]) as process:
        try:
            wait_for(lambda: is_listening(port), 60)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
