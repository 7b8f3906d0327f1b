"""Says how the house stands."""

import re
from typing import Any

from agents.starter import wording
from agents.starter.house import devices, heating, timers
from agents.starter.house.layout import ROOMS, SWITCHES

_ABOUT_A_CHANGE = re.compile(
    r"\b(?:turn|switch|put|dim|start|stop|cancel|make|open|close|lock|unlock)|\bset (?!to\b|at\b)"
)
_UNCOMFORTABLE = re.compile(r"(?:i'm|i am|it's|it is) (?:\w+ ){0,2}(?:cold|hot|warm|freezing|chilly)\b")
_ABOUT_IT_ALL = re.compile(r"\b(?:house|home|status|devices?|everything|anything|(?:on|off)\W*$)")
_INVENTORY = (
    f"The house has lights in the {wording.listed(ROOMS)}; switches for the {wording.listed(list(SWITCHES))}; "
    "a thermostat; and timers."
)
_UNCHANGED = (
    'I haven\'t changed anything. I act at once on a direct request, such as "turn off the lights" or '
    '"set the thermostat to 21", and can\'t schedule one.'
)


def report(state: dict[str, Any], words: str) -> str:
    """The part of the state that the words ask about, and why nothing was done if they sound like a command."""
    names = devices.named(words) or ()
    lines = [_device(each) for each in state["devices"] if each["name"] in names]
    if heating.MENTION.search(words):
        lines.append(_thermostat(state))
    if "timer" in words:
        lines.append(running_timers(state))
    if _ABOUT_A_CHANGE.search(words) or wording.QUOTED in words:
        return f"{_UNCHANGED} {_INVENTORY}\n\n{' '.join(lines)}".strip()
    if _UNCOMFORTABLE.match(words):
        return f"{_thermostat(state)} {heating.QUESTION}"
    if lines:
        return " ".join(lines)
    if words and not _ABOUT_IT_ALL.search(words):
        return f"I didn't understand that: I only look after the demo house. {_INVENTORY}"
    on = wording.listed([f"the {each['name']}" for each in state["devices"] if each["on"]]) or "nothing"
    overview = f"Switched on: {on}. {_thermostat(state)} {running_timers(state)}"
    return f"{_INVENTORY}\n\n{overview}"


def running_timers(state: dict[str, Any]) -> str:
    lines = [
        f"{timer_name(each['label']).capitalize()} has {timers.spoken(each['left'])} left." for each in state["timers"]
    ]
    return " ".join(lines) or "No timer is running."


def timer_name(label: str) -> str:
    return f"timer {label}" if label.isdigit() else f"the {label} timer"


def _device(device: dict[str, Any]) -> str:
    level = f" at {device['brightness']}%" if device["brightness"] else ""
    return f"The {device['name']} is {f'on{level}' if device['on'] else 'off'}."


def _thermostat(state: dict[str, Any]) -> str:
    return f"The thermostat is set to {state['celsius']:g} °C."
