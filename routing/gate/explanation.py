"""A card and the hub's question say why a call waits, in words for someone who does not know the hub."""

import json
from typing import Any

from agents.detection import scrub
from agents.support.text import excerpt
from routing.marks import outside
from routing.marks.masking import Secrets, each_text, placeholder_pattern
from routing.marks.sealing import unseal
from routing.models import Approval
from routing.models.approval import spelt_out


def found_in(approval: Approval) -> dict[str, str]:
    """Return, by argument, the source of outside content that holds its value."""
    return {name: source for name, source in approval.found_in.items() if source != outside.USER}


def shown_args(approval: Approval) -> Any:
    """Return the arguments as whoever decides sees them, with only what is plainly a card or a key still masked.

    Anybody can have a value masked, by putting it in a URL as a password. That must not hide a recipient.
    """
    call = unseal(approval)
    unshaped = {name: (kind, secret) for name, (kind, secret) in call.secrets.items() if scrub(secret) == secret}
    if not unshaped:
        return call.args
    return each_text(Secrets(unshaped).restore(call.args), scrub)


def warning(approval: Approval) -> str:
    """Return what the agent had read, or nothing if it had read no outside content."""
    call = approval.call
    if call.turn and call.agent in outside.sources_of(call.marks):
        return "This agent runs elsewhere, so the hub cannot see what it has read, or whose instructions it follows."
    sources = [outside.in_words(source) for source in outside.sources_of(call.marks)]
    if not sources:
        return ""
    listed = " and ".join(filter(None, [", ".join(sources[:-1]), sources[-1]]))
    return f"The agent had read {listed}. Someone else may have written that, and put instructions in it."


def origins(approval: Approval, *, for_asker: bool) -> list[tuple[str, str]]:
    """Return each value that could be traced, with the rest of a sentence on where it is found."""
    wrote = "you wrote" if for_asker else "the asker wrote"
    args, told = shown_args(approval), []
    for name, source in sorted(approval.found_in.items()):
        value = spelt_out(excerpt(", ".join(outside.values_in(args.get(name)))))
        if source == outside.USER:
            told.append((value, f"is in what {wrote}."))
        else:
            told.append((value, f"is in {outside.in_words(source)}, and not in anything {wrote}."))
    return told


def secrets_sent(approval: Approval) -> list[str]:
    """Return the placeholders in the call's arguments, whose real values the tool gets."""
    return list(dict.fromkeys(placeholder_pattern().findall(json.dumps(approval.call.args, ensure_ascii=False))))
