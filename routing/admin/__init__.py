from routing.admin import access, agents, breakers, history, log, tools  # noqa: F401
