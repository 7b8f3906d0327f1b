from collections.abc import AsyncIterator
from typing import Any

from agents import ToolError, Turn, agent
from agents.base import ApprovalResult
from agents.starter import wording
from agents.starter.acting import ActingAgent, approved
from agents.starter.house import heating, reading, reports, timers
from agents.starter.house.commands import CancelTimer, Command, Dim, Heat, StartTimer, Switch, Unclear
from agents.tool_errors import ApprovalPending

_MIN_BRIGHTNESS = 5


@agent("home_control")
class HomeControl(ActingAgent):
    async def answer(self, turn: Turn, last_reply: str) -> AsyncIterator[str]:
        words = reading.normalise(turn.text)
        if wording.drops_it(words):
            yield self.waiting(turn) or "All right, I'll leave things as they are."
            return
        try:
            commands = reading.read(words, last_reply)
            if not commands:
                yield reports.report(await turn.call_tool("house_state", {}), words)
            for command in commands:
                async for paragraph in _carry_out(turn, command):
                    yield paragraph
        except Unclear as unclear:
            yield str(unclear)

    async def resume(self, turn: Turn, approval: ApprovalResult) -> AsyncIterator[str]:
        if approval.tool == "house_state":
            yield reports.report(approval.result, "")
        elif approval.tool == "set_devices":
            yield approved(approval) + _done("set_device", approval.args["devices"])
        else:
            yield approved(approval) + _done(approval.tool, [_record(approval.tool, approval.args, approval.result)])


async def _carry_out(turn: Turn, command: Command) -> AsyncIterator[str]:
    tool, calls = await _plan(turn, command)
    # As one call, several devices take one yes and not one each.
    if tool == "set_device" and len(calls) > 1 and any(each.name == "set_devices" for each in turn.tools):
        await turn.call_tool("set_devices", {"devices": calls})
        yield _done(tool, calls)
        return
    done = []
    try:
        for args in calls:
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
            return "set_device", [{"name": name, "on": on, **level} for name in names]
        case StartTimer(seconds, label):
            return "start_timer", [{"seconds": seconds, **({"label": label} if label else {})}]
        case Heat(celsius, relative):
            base = (await turn.call_tool("house_state", {}))["celsius"] if relative else 0
            return "set_thermostat", [{"celsius": heating.in_range(round(base + celsius, 1))}]
        case Dim():
            return "set_device", _dimmed(command, await turn.call_tool("house_state", {}))
        case CancelTimer():
            return "cancel_timer", _cancelled(command, await turn.call_tool("house_state", {}))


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
    return args if tool == "set_device" else result


def _done(tool: str, calls: list[dict[str, Any]]) -> str:
    first = calls[0]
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
