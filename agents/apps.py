from importlib import import_module, metadata
from typing import Any

from django.apps import AppConfig
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured

from agents import detection, plugins
from agents.support.text import unknown


def _check_import_name(**kwargs: Any) -> list[checks.CheckMessage]:
    if not any(metadata.distributions(name="openai-agents")):
        return []
    hint = "Give each an environment of its own, and reach such agents over HTTP or A2A."
    return [checks.Error("openai-agents is installed, and its package is also named `agents`.", hint, id="agents.E001")]


class AgentsConfig(AppConfig):
    name = "agents"
    verbose_name = "Registry"

    def ready(self) -> None:
        checks.register(_check_import_name)
        import_module("agents.kinds.fallback")  # before the plug-ins, so that one can replace it
        try:
            plugins.load(settings.HUB_PLUGINS)
        except plugins.PluginError as error:
            raise ImproperlyConfigured(f"HUB_PLUGINS: {error}") from error
        for kind in settings.HUB_MASK or ():
            if kind not in detection.kinds():
                raise ImproperlyConfigured(f"HUB_MASK: {unknown('kind of secret', kind, detection.kinds())}")
