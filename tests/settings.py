"""The real settings, cut off from the developer's own keys, data and network."""

import atexit
import os
import shutil
import tempfile

_OWN = ("HUB_", "OTEL_", "OPENROUTER_", "DJANGO_SECRET", "DATABASE_URL", "REDIS_URL")
for _name in [name for name in os.environ if name.startswith(_OWN)]:
    del os.environ[_name]
_folder = tempfile.mkdtemp(prefix="hub-tests-")
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ.update(
    PYTHON_DOTENV_DISABLED="1",
    HF_HUB_OFFLINE="1",
    HUB_DATA_DIR=_folder,
    HUB_ENCODER="none",
    HUB_ROUTER_MODEL="none",
    HUB_PLUGINS="tests.support.plugin",
)
if os.environ.get("TEST_DATABASE") == "postgresql":
    os.environ["DATABASE_URL"] = "postgresql://hub@127.0.0.1:1/hub"  # conftest.py starts it, and gives the port

from hubsite.settings import *  # noqa: E402, F403

if not os.environ.pop("DATABASE_URL", ""):
    # A file, as in production: the hub uses it from several threads.
    DATABASES["default"]["TEST"] = {"NAME": f"{_folder}/test.sqlite3"}  # noqa: F405
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# Each test client would begin by listing every static file. The hubs that tests start do serve them.
MIDDLEWARE.remove("servestatic.middleware.ServeStaticMiddleware")  # noqa: F405
