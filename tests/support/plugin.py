"""Python agents for the tests, registered as any plug-in's are."""

import asyncio
import gc
import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path

from agents import Agent, AgentRegistry, File, Refusal, ToolError, agent, tool
from agents.testing import scripted
from tests.support import wait_for
from tests.support.files import png

released = threading.Event()
lifecycle = []
paid = []


@agent("echo")
def echo(text):
    return f"echo: {text}"


@agent("parrot")
def parrot(text):
    return text


@agent("recall")
async def recall(text, turn):
    return json.dumps([[message.role, message.text] for message in turn.history])


@agent("blocks")
def blocks(text):
    lifecycle.append("blocked")
    released.wait(20)
    return "released"


@agent("naps")
def naps(text):
    time.sleep(1.6)
    return "rested"


@agent("crashes")
def crashes(text):
    raise RuntimeError("internal detail")


@agent("exits")
async def exits(text):
    raise SystemExit(3)


@agent("cancels_itself")
async def cancels_itself(text):
    raise asyncio.CancelledError


@agent("returns_none")
def returns_none(text):
    return None


@agent("refuses")
def refuses(text):
    raise Refusal("Not my job.")


@agent("breaks_midway")
def breaks_midway(text):
    yield "The first half"
    raise RuntimeError("internal detail")


@agent("endless")
async def endless(text):
    while True:
        yield "more " * 20


@agent("unstorable")
def unstorable(text):
    return "a\x00b\ud800c\x1b[2J"


@agent("tracked")
class Tracked(Agent):
    async def start(self):
        await asyncio.sleep(0.02)
        lifecycle.append(f"start {self.id}")

    async def stop(self):
        lifecycle.append(f"stop {self.id}")

    async def reply(self, turn):
        yield f"I am {self.id}"


@tool
def pay(amount: float, to: str = "supplier"):
    """Pay someone."""
    paid.append(amount)
    return {"paid": amount, "to": to}


@tool(side_effects=False)
async def find(query: str):
    return f"found {query}"


@tool(timeout=0.2)
async def stall():
    await asyncio.sleep(30)


@tool
async def pay_slowly(ledger: str, seconds: float):
    with Path(ledger).open("a") as file:  # noqa: ASYNC230
        file.write("paid\n")
    await asyncio.sleep(seconds)
    return "paid"


@tool(side_effects=False)
def misbehave(how: str):
    if how == "decline":
        raise Refusal("Not today.")
    if how == "raise":
        raise RuntimeError("internal detail")
    return {"huge": "x" * 10**6, "odd": [float("nan"), "a\x00", Path("p"), {1}]}[how]


@agent("caller")
async def caller(text, turn):
    """Makes the call that the message spells out as JSON."""
    if turn.approval:
        return f"{turn.approval.status} for {turn.caller.name}: {json.dumps(turn.approval.result)}"
    return json.dumps(await turn.call_tool(*json.loads(text)))


@agent("pays")
async def pays(text, turn):
    """Pays the number that the message ends with, whatever the rest of it says."""
    if turn.approval:
        return turn.approval.status
    await turn.call_tool("find", {"query": "invoice"})
    return json.dumps(await turn.call_tool("pay", {"amount": int(text.rstrip("?").split()[-1])}))


agent("script")(scripted([("find", {"query": "a"}), ("pay", {"amount": "1"}), ("pay", {"amount": 500}), ("stall", {})]))


@agent("broken_start")
class BrokenStart(Agent):
    async def start(self):
        raise RuntimeError("no licence")


registry = AgentRegistry()
registry.register("room-.*", Tracked)


@agent("plain_caller")
def plain_caller(text, turn):
    return json.dumps(turn.call_tool(*json.loads(text)))


@tool(side_effects=False)
def blurt(how: str, text: str):
    if how == "decline":
        raise Refusal(text)
    if how == "raise":
        raise RuntimeError(text)
    return {text: text}


@agent("indiscreet")
async def indiscreet(text, turn):
    """Puts the message wherever an agent can, and then ends as its first word says."""
    turn.state[text] = text
    calls = [(text, {text: text}), ("find", {text: text}), ("pay", {"amount": 1, "to": text})]
    for name, args in calls + [("blurt", {"how": how, "text": text}) for how in ("decline", "raise", "return")]:
        with suppress(ToolError):
            await turn.call_tool(name, args)
    if "silently" not in text:
        yield text
    if text.startswith("refuse"):
        raise Refusal(text, detail=text)
    if text.startswith("crash"):
        raise RuntimeError(text)


class Unspeakable:
    def __repr__(self):
        raise RuntimeError

    __str__ = __repr__


class Unusual(BaseException):
    pass


@agent("hands_back")
async def hands_back(text, turn):
    turn.state["kept"] = turn.state.get("kept", 0) + 1
    odd = {"itself": turn.state, "huge": 10**5000, "unspeakable": Unspeakable(), "nan": float("nan"), "none": None}
    odd |= {"negative": -5, "text": "a lot", "decimal": Decimal("0.25")}
    if text in odd:
        turn.state["odd"] = turn.usage.cost = turn.usage.input_tokens = odd[text]
    if text == "raise":
        raise Unusual
    if text == "refuse":
        raise Refusal(Unspeakable())
    return f"kept {turn.state['kept']}"


@tool
def book(ledger: str, order: str, amount: float = 1, seconds: float = 0):
    """Leaves a line in a file, which every worker shares."""
    with Path(ledger).open("a") as file:
        file.write(f"{order}\n")
    time.sleep(seconds)
    return "booked"


@contextmanager
def _noted_turn(ledger):
    """Note beside the ledger when a turn begins and ends, since its thread may outlast its request."""
    with Path(f"{ledger}.turns").open("a") as file:
        print("began", file=file, flush=True)
        try:
            yield
        finally:
            print("ended", file=file)


@agent("clerk")
def clerk(text, turn):
    """Books the order that the message spells out as JSON, as slowly and as clumsily as that says."""
    if turn.approval:
        return turn.approval.status
    if not text.startswith("{"):
        return f"waiting: {[call.args['order'] for call in turn.pending]}"
    plan = json.loads(text)
    ledger = plan["args"]["ledger"]
    with _noted_turn(ledger):
        if plan.get("held"):
            wait_for(Path(f"{ledger}.released").exists)
        time.sleep(plan.get("before", 0))
        turn.call_tool("book", plan["args"])
        time.sleep(plan.get("after", 0))
    if plan.get("crash"):
        raise RuntimeError("internal detail")
    return f"booked {plan['args']['order']}"


@agent("reserver")
async def reserver(text, turn):
    """Books whatever follows the word "reserve", whatever else the message says."""
    found = re.search(r"reserve (\w+) in (\S+)", text)
    if turn.approval or not found:
        return "Nothing more to do."
    return await turn.call_tool("book", {"order": found[1], "ledger": found[2]})


@agent("deputy")
def deputy(text, turn):
    return turn.call_tool("book", json.loads(text)["args"])


@agent("counter")
async def counter(text, turn):
    count = turn.state.get("count", 0)
    await asyncio.sleep(0.02)
    turn.state["count"] = count + 1
    return str(count + 1)


@agent("two_steps")
async def two_steps(text, turn):
    """Takes a ledger, asks for an order, and books the answer."""
    ledger = turn.state.pop("ledger", None)
    if ledger:
        await asyncio.sleep(0.05)
        return await turn.call_tool("book", {"ledger": ledger, "order": text})
    turn.state["ledger"] = text if text.startswith("/") else None
    return "Which order?"


@agent("mirror")
async def mirror(text, turn):
    """Gives back the files that it gets, and says which earlier ones it could open."""
    earlier = [file.name for message in turn.history for file in message.files]
    if text:
        yield f"{text} | earlier: {', '.join(earlier)}"
    for file in turn.files:
        yield File(f"copy of {file.name}", file.media_type, file.data)


@agent("printer")
def printer(text):
    for size in json.loads(text):
        yield File("../page.bin", "", b"x" * size)


@tool
def snapshot(shade: int = 0):
    return File("snapshot.png", "image/png", png(shade))


@agent("photographer")
def photographer(text, turn):
    if turn.approval:
        yield "Developed."
        yield File("receipt.txt", "text/plain", b"paid")
    elif text == "go":
        turn.call_tool("snapshot", {"shade": 200})
    else:
        yield "Ready."


@tool
def slow_note(text: str):
    lifecycle.append("noting")
    released.wait(20)
    return File(f"{text}.txt", "text/plain", text.encode())


@agent("dozes")
def dozes(text):
    time.sleep(0.5)
    return "rested"


@tool(side_effects=False, timeout=2)
def doze():
    time.sleep(0.9)
    return "rested"


@agent("hangs")
def hangs(text):
    """For one test only, which uses up its threads for good."""
    threading.Event().wait()


@agent("thrice")
def thrice(text):
    return text * 3


@agent("lingers")
async def lingers(text, turn):
    """Stores the message in every way that it can, some of them only once it is released."""
    await turn.call_tool("find", {"query": text})
    lifecycle.append("lingering")
    await asyncio.to_thread(released.wait, 20)
    turn.state["said"] = await turn.call_tool("find", {"query": text})
    yield text
    yield File(f"{text}.txt", "text/plain", text.encode())


@agent("census")
def census(text):
    """Count the other requests that are still in memory. From now on, only reference counting frees any."""
    if text == "begin":
        gc.disable()
        gc.collect()
    return str(sum(type(each).__name__ == "HubRequest" for each in gc.get_objects()) - 1)
