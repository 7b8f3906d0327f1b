from routing.admin import access, agents, breakers, groups, history, log, tools, webhooks  # noqa: F401
