from importlib import import_module

from django.apps import AppConfig
from django.db.models.signals import post_migrate

_REGISTERING = ("orders.agent", "orders.tools", "house.agent", "house.tools", "desk.agent", "desk.tools")


class StarterConfig(AppConfig):
    name = "agents.starter"
    verbose_name = "Demo shop and house"

    def ready(self) -> None:
        """Importing them registers them. This runs before plug-ins load, so a plug-in can replace any."""
        from agents.starter import demo

        for module in _REGISTERING:
            import_module(f"{self.name}.{module}")
        post_migrate.connect(demo.seed_if_empty, sender=self)
