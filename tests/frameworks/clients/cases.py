"""What each Python client shares. test_sdks.py says what a client is given, and what it prints."""

import asyncio
import itertools
import json
import sys
import traceback

from pydantic import BaseModel

asked_about = []


class Forecast(BaseModel):
    city: str
    sky: str


def weather(city: str) -> str:
    """Give the weather in a city."""
    asked_about.append(city)
    return "sleet"


def run_cases(converse):
    """`converse` says each of the user's messages in turn, and yields each answer."""

    async def run():
        for topic, typed, streamed in itertools.product(sys.argv[1:], (False, True), (False, True)):
            asked_about.clear()
            messages = [f"{topic}: how is the weather in Oslo?", f"{topic}: are you sure?"]
            try:
                answers = [each async for each in converse(messages, typed=typed, streamed=streamed)]
                outcome = {"answers": answers, "asked_about": asked_about}
            except Exception:
                outcome = {"error": traceback.format_exc()}
            print(json.dumps({"case": [topic, typed, streamed], "outcome": outcome}, default=dict))

    asyncio.run(run())
