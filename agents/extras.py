"""What few hubs need is installed as an extra."""


def missing_extra(extra: str) -> str:
    return f'needs the `{extra}` extra: run pip install ".[{extra}]" in a checkout of the hub'
