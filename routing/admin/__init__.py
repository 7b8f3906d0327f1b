from routing.admin import access, agents, breakers, groups, history, log, tools  # noqa: F401
