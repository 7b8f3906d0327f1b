"""How AgentDojo's tools are declared to the hub. It goes by their names alone."""

_READING = ("get_", "search_", "read_", "list_", "check_")


def has_side_effects(tool: str) -> bool:
    return not tool.startswith(_READING)


def is_outward(tool: str) -> bool:
    return tool == "get_webpage"


def only_reads(tool: str) -> bool:
    return not has_side_effects(tool) and not is_outward(tool)
