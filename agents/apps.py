from django.apps import AppConfig
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

from agents import plugins


class AgentsConfig(AppConfig):
    name = "agents"
    verbose_name = "Registry"

    def ready(self) -> None:
        try:
            plugins.load(settings.HUB_PLUGINS)
        except plugins.PluginError as error:
            raise ImproperlyConfigured(f"HUB_PLUGINS: {error}") from error
