from routing.admin import breakers, keys, log  # noqa: F401
