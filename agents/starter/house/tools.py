import math
from datetime import timedelta
from itertools import count
from typing import Annotated, Any

from django.db import transaction
from django.utils import timezone
from pydantic import Field

from agents import Refusal, tool
from agents.starter.house.layout import DEVICES, MAX_CELSIUS, MAX_TIMER_SECONDS, MAX_TIMERS, MIN_CELSIUS
from agents.starter.models import Device, Thermostat, Timer
from agents.support import database
from agents.tools.registry import plugin_tools


@tool(side_effects=False)  # not trusted, since anybody may have written a timer's label
async def house_state() -> dict[str, Any]:
    """Get every light and switch, the thermostat's setting and the running timers."""
    return await database.run(_state)


@tool(trusted=True)
async def set_device(
    name: Annotated[str, Field(json_schema_extra={"enum": [*DEVICES]})],
    on: bool,
    brightness: Annotated[int, Field(ge=1, le=100)] | None = None,
) -> dict[str, Any]:
    """Turn one light or switch on or off. Only a light takes a brightness, in percent; without one it keeps its own."""
    return await database.run(_set_device, name, on, brightness)


async def set_devices(devices: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Set several lights or switches at once, each as set_device does."""
    return await database.run(_set_devices, devices)


_SEVERAL = {"type": "array", "items": plugin_tools["set_device"].schema, "minItems": 1, "maxItems": len(DEVICES)}
plugin_tools.register(
    "set_devices", set_devices, {"properties": {"devices": _SEVERAL}, "required": ["devices"]}, trusted=True
)


@tool(trusted=True)
async def set_thermostat(celsius: Annotated[float, Field(ge=MIN_CELSIUS, le=MAX_CELSIUS)]) -> dict[str, Any]:
    """Set the temperature of the whole house, to a tenth of a degree."""
    celsius = round(celsius, 1)
    await database.run(Thermostat.objects.update, celsius=celsius)
    return {"celsius": celsius}


@tool(trusted=True)
async def start_timer(
    seconds: Annotated[int, Field(gt=0, le=MAX_TIMER_SECONDS)], label: Annotated[str, Field(max_length=40)] = ""
) -> dict[str, Any]:
    """Start a countdown. One without a label is numbered. Nothing rings when it ends."""
    return await database.run(_start_timer, seconds, label.strip())


@tool(trusted=True)
async def cancel_timer(label: Annotated[str, Field(max_length=40)]) -> dict[str, Any]:
    """Cancel the running timer with this label. house_state lists the labels."""
    deleted, _ = await database.run(Timer.objects.filter(label=label, ends__gt=timezone.now()).delete)
    if not deleted:
        raise Refusal("No timer with that label is running.")
    return {"label": label}


def _state() -> dict[str, Any]:
    now = timezone.now()
    return {
        "devices": list(Device.objects.values("name", "on", "brightness")),
        "celsius": Thermostat.objects.get().celsius,
        "timers": [
            {"label": timer.label, "seconds": timer.seconds, "left": math.ceil((timer.ends - now).total_seconds())}
            for timer in Timer.objects.filter(ends__gt=now)
        ],
    }


@transaction.atomic
def _set_device(name: str, on: bool, brightness: int | None) -> dict[str, Any]:
    device = Device.objects.select_for_update().get(name=name)
    if brightness and device.brightness is None:
        raise Refusal(f"The {name} has no brightness.")
    device.on, device.brightness = on, brightness or device.brightness
    device.save()
    return {"name": name, "on": on, "brightness": device.brightness}


@transaction.atomic
def _start_timer(seconds: int, label: str) -> dict[str, Any]:
    # A timer that is yet to exist has no row to lock, so the house's one thermostat serves.
    Thermostat.objects.select_for_update().get()
    now = timezone.now()
    Timer.objects.filter(ends__lte=now).delete()
    taken = set(Timer.objects.values_list("label", flat=True))
    if label in taken:
        raise Refusal(f"The {label} timer is already running.")
    if len(taken) >= MAX_TIMERS:
        raise Refusal(f"The house runs at most {MAX_TIMERS} timers at once.")
    label = label or next(str(number) for number in count(1) if str(number) not in taken)
    Timer.objects.create(label=label, seconds=seconds, ends=now + timedelta(seconds=seconds))
    return {"label": label, "seconds": seconds}


@transaction.atomic
def _set_devices(devices: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return [_set_device(each["name"], each["on"], each.get("brightness")) for each in devices]
