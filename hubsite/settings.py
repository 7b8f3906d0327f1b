"""Django's settings. What an operator can change is listed in `environment`."""

import hashlib
import os
import secrets
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import dj_database_url
import django_stubs_ext

from hubsite.boot import environment

django_stubs_ext.monkeypatch()

_env = environment.read()
# Before numpy is imported. The router's matrices are small, and OpenBLAS's idle threads spin after each product.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

HUB_DATA_DIR = _env.HUB_DATA_DIR
HUB_PUBLIC_URL = _env.HUB_PUBLIC_URL
# What links in alerts begin with. Without a public URL, `serve` sets it to where it listens.
HUB_SERVED_URL = HUB_PUBLIC_URL or "http://127.0.0.1:8000"
HUB_ALLOWED_HOSTS = _env.HUB_ALLOWED_HOSTS
HUB_TRUSTED_PROXIES = _env.HUB_TRUSTED_PROXIES
HUB_GRACE_SECONDS = _env.HUB_GRACE_SECONDS
HUB_MAX_REQUESTS = _env.HUB_MAX_REQUESTS
HUB_RETENTION_DAYS = _env.HUB_RETENTION_DAYS
HUB_LOG_TEXT = _env.HUB_LOG_TEXT
HUB_MASK = _env.HUB_MASK
HUB_LACKS_FOR_WORKERS = _env.lacks_for_workers
HUB_DOCS_DIR = _env.HUB_DOCS_DIR
HUB_TRACE_URL = _env.HUB_TRACE_URL
HUB_PLUGINS = _env.HUB_PLUGINS
HUB_OIDC_ISSUER = _env.HUB_OIDC_ISSUER
HUB_OIDC_CLIENT_ID = _env.HUB_OIDC_CLIENT_ID
HUB_OIDC_CLIENT_SECRET = _env.HUB_OIDC_CLIENT_SECRET
HUB_OIDC_SCOPES = _env.HUB_OIDC_SCOPES
HUB_OIDC_GROUPS_CLAIM = _env.HUB_OIDC_GROUPS_CLAIM
HUB_OIDC_AUDIENCE = _env.HUB_OIDC_AUDIENCE
OPENROUTER_API_KEY = _env.OPENROUTER_API_KEY
HUB_LLM_BASE_URL = _env.HUB_LLM_BASE_URL
HUB_LLM_API = _env.HUB_LLM_API
HUB_LLM_API_KEY = _env.HUB_LLM_API_KEY
HUB_AGENT_MODEL = _env.HUB_AGENT_MODEL
HUB_ROUTER_MODEL = _env.HUB_ROUTER_MODEL
HUB_ROUTER_PARAMETERS = _env.HUB_ROUTER_PARAMETERS
HUB_ROUTER_PRICE = _env.HUB_ROUTER_PRICE
HUB_ROUTER_THRESHOLD = _env.HUB_ROUTER_THRESHOLD
HUB_ROUTER_TIMEOUT = _env.HUB_ROUTER_TIMEOUT
HUB_LEARN = _env.HUB_LEARN
HUB_LEARN_SAMPLE = _env.HUB_LEARN_SAMPLE
HUB_ENCODER = _env.HUB_ENCODER
HUB_RATE_LIMIT = _env.HUB_RATE_LIMIT
HUB_PUBLIC_CHAT = _env.HUB_PUBLIC_CHAT
HUB_PUBLIC_RATE_LIMIT = _env.HUB_PUBLIC_RATE_LIMIT
HUB_MAX_INSTANCES = _env.HUB_MAX_INSTANCES
HUB_IDLE_SECONDS = _env.HUB_IDLE_SECONDS
HUB_LIST_INSTANCES = _env.HUB_LIST_INSTANCES
HUB_CHECK_SECONDS = _env.HUB_CHECK_SECONDS
HUB_CONVERSATION_LIMIT = _env.HUB_CONVERSATION_LIMIT
HUB_APPROVAL_SECONDS = _env.HUB_APPROVAL_SECONDS
HUB_HISTORY_CHARS = _env.HUB_HISTORY_CHARS

# Reading the settings writes nothing. `hubsite.boot.setup` stores a new key when it prepares the data folder.
SECRET_KEY_FILE: Path | None = None
SECRET_KEY = _env.DJANGO_SECRET_KEY
if not SECRET_KEY:
    SECRET_KEY_FILE = HUB_DATA_DIR / "secret-key"
    if os.access(SECRET_KEY_FILE, os.R_OK):
        SECRET_KEY = SECRET_KEY_FILE.read_text().strip()
if not SECRET_KEY:
    SECRET_KEY = secrets.token_urlsafe(50)

DEBUG = False
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *HUB_ALLOWED_HOSTS]
if HUB_PUBLIC_URL:
    _public_url = urlsplit(HUB_PUBLIC_URL)
    ALLOWED_HOSTS.append(_public_url.netloc.removesuffix(f":{_public_url.port}"))
    CSRF_TRUSTED_ORIGINS = [HUB_PUBLIC_URL]
ALLOWED_HOSTS = [name.replace("_", "-") for name in ALLOWED_HOSTS]  # see `hosts.for_django`
if HUB_PUBLIC_URL.startswith("https:"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 30 * 86400
    SILENCED_SYSTEM_CHECKS = [
        "security.W005",  # HSTS for subdomains, and its preload list, are for the domain's owner to choose
        "security.W021",
        "security.W008",  # the proxy redirects to https: here it would loop behind one that passes on plain HTTP
    ]
SESSION_COOKIE_NAME = "hub_session"
CSRF_COOKIE_NAME = "hub_csrf"
CSRF_FAILURE_VIEW = "hubsite.auth.login.stale_form"
DATA_UPLOAD_MAX_NUMBER_FIELDS = 20_000  # the replay page posts a field for each draft that it showed
DATA_UPLOAD_MAX_MEMORY_SIZE = 2 * 2**20

INSTALLED_APPS = [
    "hubsite",
    "routing",
    "agents.starter",
    "agents",
    "channels",
    "ninja",  # serves the API's docs from its own files instead of a CDN
    "hubsite.admin_site.HubAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "hubsite.http.middleware.GuardMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "hubsite.auth.sessions.SessionUserMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
ROOT_URLCONF = "hubsite.urls"
ASGI_APPLICATION = "hubsite.asgi.application"
# In memory even with several workers: `routing.journal.feed` relays its batches between them through Redis.
CHANNEL_LAYERS = {"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}}

_SQLITE = {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": HUB_DATA_DIR / "hub.sqlite3",
    "OPTIONS": {
        # A deferred transaction that reads and then writes fails with "locked" instead of waiting.
        "transaction_mode": "IMMEDIATE",
        "init_command": (
            "PRAGMA journal_mode=WAL;"
            # A commit must outlast a power cut, or a call that has run could be approved again.
            "PRAGMA synchronous=FULL;"
            "PRAGMA fullfsync=ON;"  # on macOS, a plain sync stops at the disk's cache
            # What is erased or pruned must not linger in free pages.
            "PRAGMA secure_delete=ON"
        ),
    },
}
DATABASES: dict[str, Any] = {"default": _SQLITE}
if _env.DATABASE_URL:
    DATABASES["default"] = dj_database_url.parse(_env.DATABASE_URL)
    # Without these, a server that has vanished would hold a connection for hours. The URL can override them.
    _timeouts = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 5, "keepalives_interval": 2}
    DATABASES["default"]["OPTIONS"] = _timeouts | DATABASES["default"].get("OPTIONS", {})

REDIS_URL = _env.REDIS_URL
# Keeps apart hubs that share a Redis. A database number would not, because pub/sub channels ignore it.
_hub_identity = f"{SECRET_KEY} {DATABASES['default']['NAME']}"
HUB_REDIS_PREFIX = "agenthub:" + hashlib.sha256(_hub_identity.encode()).hexdigest()[:12]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

_package = Path(__file__).resolve().parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel has them inside this package, where APP_DIRS finds them.
        "DIRS": [] if (_package / "templates").is_dir() else [_package.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
_LOCAL_FILES = {
    "BACKEND": "django.core.files.storage.FileSystemStorage",
    "OPTIONS": {"file_permissions_mode": 0o600, "directory_permissions_mode": 0o700},
}
MEDIA_ROOT = HUB_DATA_DIR / "files"
STORAGES = {
    "default": _env.HUB_FILE_STORAGE or _LOCAL_FILES,
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
STATIC_URL = "/static/"
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_USE_MANIFEST = False

LOGIN_URL = "login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "chat"
PASSWORD_RESET_TIMEOUT = 3600  # how long a sign-in link lasts
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
TIME_ZONE = "UTC"
USE_I18N = False

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"()": "hubsite.boot.logs.Formatter", "as_json": _env.HUB_LOG_FORMAT == "json"}},
    "filters": {"collector": {"()": "hubsite.boot.logs.QuietCollector"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain", "filters": ["collector"]}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "agents": {"level": _env.HUB_LOG_LEVEL},
        "routing": {"level": _env.HUB_LOG_LEVEL},
        "hubsite": {"level": _env.HUB_LOG_LEVEL},
        "django": {"handlers": [], "level": "WARNING"},
        "huggingface_hub": {"propagate": False},  # it has a handler of its own
        "django.request": {"level": "ERROR"},
    },
}
