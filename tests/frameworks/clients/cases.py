"""What each Python client shares. test_sdks.py says what a client is given, and what it prints."""

import asyncio
import json
import sys
import traceback

from pydantic import BaseModel

QUESTION, FOLLOW_UP = sys.argv[1:]
asked_about = []


class Forecast(BaseModel):
    city: str
    sky: str


def weather(city: str) -> str:
    """Give the weather in a city."""
    asked_about.append(city)
    return "sleet"


def run_cases(converse):
    """`converse` asks the question and then the follow-up, and yields each answer."""

    async def run():
        for typed in (False, True):
            for streamed in (False, True):
                asked_about.clear()
                try:
                    answers = [each async for each in converse(typed=typed, streamed=streamed)]
                    outcome = {"answers": answers, "asked_about": asked_about}
                except Exception:
                    outcome = {"error": traceback.format_exc()}
                print(json.dumps({"typed": typed, "streamed": streamed, "outcome": outcome}, default=dict))

    asyncio.run(run())
