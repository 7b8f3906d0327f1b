"""Reads commands for lights and switches."""

import re
from collections.abc import Sequence

from agents.starter.house.commands import Dim, Switch, Unclear
from agents.starter.house.layout import DEVICES, LIGHTS, ROOMS, SWITCHES
from agents.starter.wording import only

STATE = re.compile(r"\b(?:on|off|out)\b")
_STEP = 25
_LEVEL = re.compile(r"\b(?:(?:to|at) )?(?<![\w.-])(\d{1,4}) ?(?:%|percent\b)|\bto (\d{1,4})\b")
NAMES = re.compile(rf"\b(?:{'|'.join([*ROOMS, *SWITCHES]).lower()}|lights?|everything)\b")
_FILLER = (
    "turn switch put shut power flip set make the my all in of to back again also too as well both house brightness"
)
_ON, _OFF = {"on", "start"}, {"off", "out", "kill", "stop"}
_BRIGHTER, _DIMMER = {"brighten", "brighter", "up", "raise"}, {"dim", "dimmer", "darker", "down", "lower"}
_VOCABULARY = " ".join([_FILLER, "and except it them a bit little", *_ON, *_OFF, *_BRIGHTER, *_DIMMER])


def named(words: str) -> tuple[str, ...] | None:
    """The devices that the words name. None if they put a switch in a room that does not have it."""
    found: list[str] = []
    for phrase in words.split(" and "):
        rooms = [room for room in ROOMS if room in phrase]
        switches = [name for name in SWITCHES if re.search(rf"\b{name.lower()}\b", phrase)]
        if any(SWITCHES[switch] != room for switch in switches for room in rooms):
            return None
        if "everything" in phrase:
            found += [f"{room} light" for room in rooms] or DEVICES
            found += [switch for switch, room in SWITCHES.items() if room in rooms]
        elif switches and "light" in phrase:
            return None
        else:
            found += switches or [f"{room} light" for room in rooms]
    if re.search(r"\blights\b", words) and not set(found) & set(LIGHTS):
        found += LIGHTS
    return tuple(dict.fromkeys(found))


def read(words: str, discussed: Sequence[str]) -> Switch | Dim | None:
    """`discussed` is what "it" or "them" would mean."""
    levels = [int(percent or bare) for percent, bare in _LEVEL.findall(words)]
    rest = NAMES.sub(" ", _LEVEL.sub(" ", words))
    wanted, _, spared = words.partition(" except ")
    devices, excepted = named(wanted), named(spared)
    if not only(_VOCABULARY, rest) or len(levels) > 1 or devices is None or (spared and not excepted):
        return None
    said = set(rest.split())
    if not devices and ("them" in said or ("it" in said and len(discussed) == 1)):
        devices = tuple(discussed)
    devices = tuple(name for name in devices if name not in (excepted or ()))

    on, off, brighter, dimmer = (bool(said & cues) for cues in (_ON, _OFF, _BRIGHTER, _DIMMER))
    if (on and off) or (brighter and dimmer):
        return None
    if "out" in said and not (said & {"turn", "put", "switch"} or "lights out" in words):  # it may report a fault
        return None
    switches = on or off
    dims = brighter or dimmer
    if switches != dims and not levels:
        if switches:
            if not devices and said & {"turn", "switch"}:
                raise Unclear(f"Which light or switch should I turn {'on' if on else 'off'}?")
            return Switch(devices, on) if devices else None
        return Dim(devices, _STEP if brighter else -_STEP) if _all_lights(devices) else None
    if not levels or off or not _all_lights(devices):
        return None
    if not re.search("%|percent|light|bright|dim", words):  # "set the bedroom to 20" may mean degrees
        return None
    if levels[0] > 100:
        raise Unclear("Brightness goes from 0 to 100%, so I haven't changed anything.")
    return Switch(devices, on=levels[0] > 0, brightness=levels[0] or None)


def _all_lights(devices: Sequence[str]) -> bool:
    return bool(devices) and set(devices) <= set(LIGHTS)
