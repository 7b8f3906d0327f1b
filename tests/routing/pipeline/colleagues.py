"""Python agents that hand over, consult and report progress, as a plug-in."""

import asyncio

from agents import HandOver, Progress, agent


@agent("passer")
async def passer(text, turn):
    """Hands over to the agent that the message's last word names, after a word of its own."""
    if "inbox" in text:
        await turn.call_tool("read_inbox", {})
    if "count" in text:
        await turn.call_tool("count_words", {"text": text})
    if "act" in text:
        await turn.call_tool("mail", {"to": "someone"})
    yield "Not my field."
    raise HandOver(text.split()[-1])


@agent("relay")
async def relay(text, turn):
    """Hands over to the first agent that it is offered, or else answers."""
    for name in turn.hands_over_to:
        raise HandOver(name)
    return "It stops here."


@agent("inquirer")
def inquirer(text, turn):
    return f"They say: {turn.consult(text.split()[-1], text)}"


@agent("ponderer")
async def ponderer(text, turn):
    turn.usage.cost = 0.5
    yield Progress("Thinking")
    await asyncio.Event().wait()
