from routing.admin import access, agents, breakers, groups, log, tools  # noqa: F401
