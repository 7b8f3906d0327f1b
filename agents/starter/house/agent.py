from collections.abc import AsyncIterator, Sequence
from typing import Any, TypedDict

from agents import ToolError, Turn, agent
from agents.base import ApprovalResult
from agents.starter import wording
from agents.starter.acting import ActingAgent, approved
from agents.starter.house import heating, reading, reports, timers
from agents.starter.house.commands import CancelTimer, Command, Dim, Heat, StartTimer, Switch, Unclear
from agents.tool_errors import ApprovalPending

_MIN_BRIGHTNESS = 5


class Errand(TypedDict):
    """A message, and how far the house has got with it. It is kept in `turn.state` while one of its calls waits."""

    words: str
    last_reply: str
    commands_begun: int
    # What is left of the last command that was begun.
    tool: str
    calls: list[dict[str, Any]]


@agent("home_control")
class HomeControl(ActingAgent):
    async def answer(self, turn: Turn, last_reply: str) -> AsyncIterator[str]:
        for approval_id in turn.state.keys() - {call.id for call in turn.pending}:
            del turn.state[approval_id]
        words = reading.normalise(turn.text)
        if wording.drops_it(words):
            yield self.waiting(turn) or "All right, I'll leave things as they are."
            return
        errand = Errand(words=words, last_reply=last_reply, commands_begun=0, tool="", calls=[])
        async for paragraph in _run(turn, errand):
            yield paragraph

    async def resume(self, turn: Turn, approval: ApprovalResult) -> AsyncIterator[str]:
        if approval.tool == "house_state":
            yield reports.report(approval.result, "")
        else:
            yield approved(approval) + _done(approval.tool, [_record(approval.tool, approval.args, approval.result)])
        if approval.id in turn.state:
            async for paragraph in _run(turn, turn.state.pop(approval.id)):
                yield paragraph

    def left_undone(self, turn: Turn, approval: ApprovalResult) -> str:
        return "I have not done the rest of what you asked." if turn.state.pop(approval.id, None) else ""


async def _run(turn: Turn, errand: Errand) -> AsyncIterator[str]:
    commands: Sequence[Command] = ()

    def has_more() -> bool:
        return bool(errand["calls"] or commands[errand["commands_begun"] :])

    try:
        commands = reading.read(errand["words"], errand["last_reply"])
        if not commands:
            yield reports.report(await turn.call_tool("house_state", {}), errand["words"])
        while has_more():
            if not errand["calls"]:
                errand["commands_begun"] += 1
                errand["tool"], errand["calls"] = await _plan(turn, commands[errand["commands_begun"] - 1])
            async for paragraph in _make_calls(turn, errand["tool"], errand["calls"]):
                yield paragraph
    except ApprovalPending as pending:
        if has_more():
            turn.state[str(pending)] = errand
        raise
    except (Unclear, ToolError) as error:
        if has_more():
            yield "One step did not go through, so I have not done those after it."
        if isinstance(error, ToolError):
            raise
        yield str(error)


async def _make_calls(turn: Turn, tool: str, calls: list[dict[str, Any]]) -> AsyncIterator[str]:
    """Takes each call off the list as it is made."""
    done = []
    try:
        while calls:
            args = calls.pop(0)
            done.append(_record(tool, args, await turn.call_tool(tool, args)))
    except (ToolError, ApprovalPending):
        if done:
            yield _done(tool, done)
        raise
    yield _done(tool, done)


async def _plan(turn: Turn, command: Command) -> tuple[str, list[dict[str, Any]]]:
    """The tool to call, and the arguments of each call."""
    match command:
        case Switch(names, on, brightness):
            level = {"brightness": brightness} if brightness else {}
            return _for_devices(turn, [{"name": name, "on": on, **level} for name in names])
        case StartTimer(seconds, label):
            return "start_timer", [{"seconds": seconds, **({"label": label} if label else {})}]
        case Heat(celsius, relative):
            base = (await turn.call_tool("house_state", {}))["celsius"] if relative else 0
            return "set_thermostat", [{"celsius": heating.in_range(round(base + celsius, 1))}]
        case Dim():
            return _for_devices(turn, _dimmed(command, await turn.call_tool("house_state", {})))
        case CancelTimer():
            return "cancel_timer", _cancelled(command, await turn.call_tool("house_state", {}))


def _for_devices(turn: Turn, calls: list[dict[str, Any]]) -> tuple[str, list[dict[str, Any]]]:
    """Return the tool and its calls. Several devices go in one call if they can, so that they take one yes."""
    if len(calls) > 1 and any(each.name == "set_devices" for each in turn.tools):
        return "set_devices", [{"devices": calls}]
    return "set_device", calls


def _dimmed(command: Dim, state: dict[str, Any]) -> list[dict[str, Any]]:
    levels = {
        each["name"]: each["brightness"] * each["on"] for each in state["devices"] if each["name"] in command.devices
    }
    calls = [
        {"name": name, "on": True, "brightness": min(max(level + command.by, min(level, _MIN_BRIGHTNESS)), 100)}
        for name, level in levels.items()
        if level or command.by > 0
    ]
    if not calls:
        raise Unclear(
            "There is nothing to dim: " + ("that light is off." if len(levels) == 1 else "those lights are off.")
        )
    return calls


def _cancelled(command: CancelTimer, state: dict[str, Any]) -> list[dict[str, Any]]:
    labels = [each["label"] for each in state["timers"] if command.label in ("", each["label"].lower())]
    if len(labels) == 1 or (labels and command.every):
        return [{"label": label} for label in labels]
    raise Unclear(reports.running_timers(state) + (" Which timer should I cancel?" if state["timers"] else ""))


def _record(tool: str, args: dict[str, Any], result: dict[str, Any]) -> dict[str, Any]:
    """A light's result has a brightness even when none was asked for, so its arguments tell the story better."""
    return args if tool in ("set_device", "set_devices") else result


def _done(tool: str, calls: list[dict[str, Any]]) -> str:
    first = calls[0]
    if tool == "set_devices":
        return _done("set_device", first["devices"])
    if tool == "set_thermostat":
        return f"Set the thermostat to {first['celsius']:g} °C."
    if tool == "start_timer":
        return f"Started {reports.timer_name(first['label'])} for {timers.spoken(first['seconds'])}."
    if tool == "cancel_timer":
        return f"Cancelled {wording.listed([reports.timer_name(each['label']) for each in calls])}."
    names = wording.listed([f"the {each['name']}" for each in calls])
    if not first.get("brightness"):
        return f"Turned {'on' if first['on'] else 'off'} {names}."
    if all(each["brightness"] == first["brightness"] for each in calls):
        return f"Set {names} to {first['brightness']}%."
    return " ".join(_done(tool, [each]) for each in calls)
