from routing.admin import access, agents, breakers, groups, log, revisions, tools, webhooks  # noqa: F401
