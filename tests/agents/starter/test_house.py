import pytest

from agents.base import ApprovalResult
from agents.starter.house.layout import LIGHTS


def turned(on, *names, **level):
    return [("set_device", {"name": name, "on": on, **level}) for name in names]


def heat(celsius):
    return [("set_thermostat", {"celsius": celsius})]


def timer(seconds, **label):
    return [("start_timer", {"seconds": seconds, **label})]


@pytest.mark.parametrize(
    ("conversation", "changes"),
    [
        ("Turn off the lights in the kitchen.", turned(False, "kitchen light")),
        ("turn off the lights", turned(False, *LIGHTS)),
        ("Lights out", turned(False, *LIGHTS)),
        ("Could you put the office lamp on?", turned(True, "office light")),
        ("Would you mind turning off the TV?", turned(False, "TV")),
        ("Start the coffee machine", turned(True, "coffee maker")),
        ("turn the kitchen and bedroom lights off", turned(False, "kitchen light", "bedroom light")),
        ("Turn off the lights, in the kitchen", turned(False, "kitchen light")),
        ("turn off all lights except the kitchen", turned(False, *LIGHTS[1:])),
        ("fan on and TV off", turned(True, "fan") + turned(False, "TV")),
        ("It's too dark, turn on the hall light", turned(True, "hallway light")),
        ("Dim the living room to 30 percent", turned(True, "living room light", brightness=30)),
        ("dim the kitchen", turned(True, "kitchen light", brightness=75)),
        ("turn off the lights and set the thermostat to 20", turned(False, *LIGHTS) + heat(20)),
        ("set the temperature to 21.5°C", heat(21.5)),
        ("Lower the temperature by two degrees", heat(17)),
        ("Make it warmer", heat(20)),
        ("I'm cold | 22", heat(22)),
        ("Set a timer for ten minutes", timer(600)),
        ("Start a 45 second timer", timer(45)),
        ("set a timer for 1 hour and 30 minutes", timer(5400)),
        ("I need a pasta timer, 8 minutes", timer(480, label="pasta")),
        ("set a tea timer | 3 minutes", timer(180, label="tea")),
        ("timer for 5 minutes | cancel the timer", [*timer(300), ("cancel_timer", {"label": "1"})]),
        ("kitchen light off | and the bedroom | the hallway too", turned(False, *LIGHTS[::2])),
        ("Is the fan on? | turn it on", turned(True, "fan")),
        ("turn on the light | the office", turned(True, "office light")),
    ],
)
async def test_a_direct_command_is_carried_out(house, conversation, changes):
    await house.say(*conversation.split(" | "))
    assert house.changes == changes


@pytest.mark.parametrize(
    "conversation",
    [
        "What happens if I set the thermostat to 30?",
        'Translate "turn off the lights" into French',
        'turn off the "garage" lights',
        "Write a note saying turn off the lights",
        "Don't turn off the lights",
        "turn off the lights, just kidding",
        "How do I turn on the fan?",
        "I turned off the lights",
        "The lights are off",
        "power out in the kitchen",
        "kitchen lights on?",
        "Kim, turn off the TV",
        "Sam shouted, turn off the lights",
        "Just kidding! Turn off the lights",
        "Not now. Turn off the lights",
        "switched off the lights",
        "She said, turn off the lights",
        "When I leave, turn off the lights",
        "turn off the lights later",
        "turn on the lights at 9",
        "turn on the fan in 10 minutes",
        "turn the heating up at 19",
        "set a timer in 10 minutes",
        "set a timer for 5 minutes tomorrow",
        "pause timer for 5 minutes",
        "set a timer for 0 seconds",
        "turn off the garage lights",
        "turn off the lights in the kitchen and the garage",
        "turn on the office TV",
        "turn off the lights and set the thermostat to 90",
        "set the thermostat to -20",
        "set the bedroom to 20",
        "set the kitchen lights to 150%",
        "turn off the heating",
        "Is the kitchen light on? | and the bedroom",
        "don't turn off the kitchen light | the hallway too",
        "set the thermostat | never mind | 21",
    ],
)
async def test_anything_else_changes_nothing(house, conversation):
    assert await house.say(*conversation.split(" | "))
    assert house.changes == []


async def test_an_unknown_room_gets_the_list(house):
    assert "bathroom, hallway and office" in await house.say("turn on the garage light")


async def test_the_state_is_what_the_tools_left(house):
    assert await house.say("set the office light to 40%", "Is the office light on?") == "The office light is on at 40%."


async def test_it_asks_which_of_two_timers_to_cancel(house):
    reply = await house.say("set a tea timer for 3 minutes", "set an egg timer for 6 minutes", "cancel the timer")
    assert reply.endswith("Which timer should I cancel?")
    assert await house.say("the egg timer") == "Cancelled the egg timer."


async def test_an_approved_call_is_reported_and_not_repeated(house):
    approval = ApprovalResult("1", "set_thermostat", {"celsius": 28}, "succeeded", {"celsius": 28})
    assert "28 °C" in await house.say("turn off the lights", approval=approval)
    assert house.changes == []


@pytest.mark.parametrize("text", ["What time is it?", "how do I log out?", "Who won the match?"])
async def test_what_is_not_about_the_house_is_not_understood(house, text):
    assert (await house.say(text)).startswith("I didn't understand")
