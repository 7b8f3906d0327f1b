from routing.admin import access, agents, breakers, log, tools  # noqa: F401
