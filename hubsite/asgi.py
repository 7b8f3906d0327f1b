"""The doors are plain ASGI handlers beside Django: a Django view would hold a thread for each stream."""

import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hubsite.settings")
_django = get_asgi_application()

from channels.routing import ProtocolTypeRouter, URLRouter  # noqa: E402

from hubsite.boot import tracing  # noqa: E402
from hubsite.doors import ROUTES  # noqa: E402
from hubsite.http.router import HttpRouter  # noqa: E402
from hubsite.urls import websocket_urlpatterns  # noqa: E402

tracing.configure()
tracing.configure_metrics()

application = ProtocolTypeRouter({"http": HttpRouter(ROUTES, _django), "websocket": URLRouter(websocket_urlpatterns)})
