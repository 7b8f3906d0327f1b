from routing.admin import access, breakers, log, tools  # noqa: F401
