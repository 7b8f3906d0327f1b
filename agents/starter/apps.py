from django.apps import AppConfig


class StarterConfig(AppConfig):
    name = "agents.starter"
    verbose_name = "Demo shop and house"

    def ready(self) -> None:
        """Importing them registers them. This runs before plug-ins load, so a plug-in can replace any."""
        from agents.starter import fallback  # noqa: F401
