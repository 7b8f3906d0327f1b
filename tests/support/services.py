"""PostgreSQL, Redis and nginx, each started by the tests on loopback."""

import atexit
import functools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.support import missing, wait_for

ON_POSTGRES = os.environ.get("TEST_DATABASE") == "postgresql"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def program(name):
    """Debian keeps some of them off the PATH."""
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1])]
    return shutil.which(name, path=os.pathsep.join(folders)) or missing(name)


class Service:
    user = None
    stop_signal = signal.SIGTERM

    def __init__(self):
        self.port, self.process = free_port(), None
        self.folder = Path(tempfile.mkdtemp(prefix="hub-service-"))
        atexit.register(self.close)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command(), stdout=log, stderr=log, cwd=self.folder, user=self.user)
        wait_for(lambda: self.process.poll() is not None or self.answers(), 60)
        assert self.process.poll() is None, (self.folder / "log").read_text()
        return self

    def answers(self):
        return is_listening(self.port)

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(self.stop_signal)
            self.process.wait(30)

    def close(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Connections stay open and nothing answers, as when a network drops packets."""
        (main := psutil.Process(self.process.pid)).suspend()
        children = main.children()
        for child in children:
            with suppress(psutil.NoSuchProcess):
                child.suspend()
        try:
            yield
        finally:
            for each in (*children, main):
                with suppress(psutil.NoSuchProcess):
                    each.resume()


class Postgres(Service):
    user = "postgres" if os.getuid() == 0 else None  # it refuses to run as root
    stop_signal = signal.SIGINT

    def __init__(self):
        initdb = [
            program("initdb"),
            "data",
            "--auth=trust",
            "--username=hub",
            "--no-sync",
            "-EUTF8",
            "--locale=C.UTF-8",
        ]
        super().__init__()
        if self.user:
            shutil.chown(self.folder, self.user)
        subprocess.run(initdb, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def command(self):
        return [program("postgres"), "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres")):
            return True

    def url(self, database):
        return f"postgresql://hub@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"hub_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"create database {name}")
        return self.url(name)


class Redis(Service):
    def command(self):
        return [program("redis-server"), "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"


class Nginx(Service):
    def serve(self, site):
        """`site` is what goes inside nginx's `http` block."""
        temporary = "".join(
            f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        own = "daemon off; master_process off; pid pid; error_log stderr; events {}"
        (self.folder / "nginx.conf").write_text(f"{own} http {{ access_log off; {temporary}\n{site}\n}}")
        return self.start()

    def command(self):
        return [program("nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]


@functools.cache
def postgres():
    return Postgres().start()
