from importlib import import_module

from django.apps import AppConfig


class RoutingConfig(AppConfig):
    name = "routing"
    verbose_name = "Traffic and access"

    def ready(self) -> None:
        import_module("routing.breaker.store")  # it listens for agents being removed
        import_module("routing.config.dependants")  # and so does this
        import_module("routing.access.groups")  # and this for migrations and changes of membership
        import_module("routing.access.deactivation")  # and this, with `twins`, for changes to users
