"""What the demo house has, and its limits."""

ROOMS = ("kitchen", "living room", "bedroom", "bathroom", "hallway", "office")
LIGHTS = tuple(f"{room} light" for room in ROOMS)
# Each with the room that it stands in.
SWITCHES = {"fan": "bedroom", "coffee maker": "kitchen", "TV": "living room"}
DEVICES = (*LIGHTS, *SWITCHES)

MIN_CELSIUS, MAX_CELSIUS = 10, 30
MAX_TIMER_SECONDS = 24 * 3600
MAX_TIMERS = 20
