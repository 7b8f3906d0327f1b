"""What the hub says when no agent can. These never quote an upstream."""

CUT_OFF = "The reply was cut off before it was finished. Please try again."
AWAITING_APPROVAL = "This needs approval from staff. I'll carry on as soon as they have decided."
TRUNCATED = "The reply stops here because the model reached its length limit."
RESTARTING = "The reply was cut off because the hub is restarting. Please try again."
BAD_PARAMETERS = "The model gave no answer with these sampling parameters. If they are right, tell an operator."
TOO_LONG = "That message is too long for this agent's model. Please shorten it and try again."


def unavailable(agent: str) -> str:
    return f"`{agent}` would answer this, but it can't right now. Please try again shortly."


def needs_operator(agent: str) -> str:
    return f"`{agent}` would answer this, but it is out of order until an operator sees to it."


def rejected(agent: str) -> str:
    return f"`{agent}` could not take this message. If that happens with other messages too, tell an operator."


def may_have_acted(agent: str) -> str:
    return f"`{agent}` failed while working on this and may have done part of it. Please check before trying again."


def already_ran(tools: list[str]) -> str:
    return f" By then {', '.join(dict.fromkeys(tools))} had already run." if tools else ""


def unconfigured(agent: str, setting: str) -> str:
    if setting == "OPENROUTER_API_KEY":
        return (
            f"`{agent}` would answer this, but it needs a language model and none is set up. To enable it, set "
            "`OPENROUTER_API_KEY`, or `HUB_LLM_BASE_URL` for any OpenAI-compatible server, and restart the hub."
        )
    if setting == "HUB_PLUGINS":
        return f"`{agent}` would answer this, but its code is not loaded. List it in `HUB_PLUGINS` and restart the hub."
    return f"`{agent}` would answer this, but it is not set up. To enable it, set `{setting}` and restart the hub."
