from routing.admin import access, agents, breakers, groups, keys, log, revisions, tools, webhooks  # noqa: F401
