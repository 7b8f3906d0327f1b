"""The smallest plug-in: three plain functions, routed by the keywords in hub.yaml.

cd examples/keywords
HUB_PLUGINS=committee agenthub serve --init hub.yaml
"""

import re

from agents import agent

FACTS = {
    "speed of light": "Light travels at 299,792,458 metres a second in a vacuum.",
    "speed of sound": "Sound travels at about 343 metres a second in air at 20 °C.",
}


@agent("home_control")
def home_control(text: str) -> str:
    return f"This is where you would call your home's API. You asked: {text}"


@agent("knowledge")
def knowledge(text: str) -> str:
    known = (fact for subject, fact in FACTS.items() if subject in text.lower())
    return next(known, f"I only know about the {' and the '.join(FACTS)}.")


@agent("creative")
def creative(text: str) -> str:
    subject = found[1] if (found := re.search(r"\babout ([\w ]+)", text)) else "the morning"
    return f"Thinking of {subject}\nthe kettle begins to hum\nand the page stays white"
