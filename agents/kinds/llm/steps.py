"""A step is one message from the model within a turn. What the model needs back of it is stored with the reply."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import BaseModel, Field

from agents.kinds.llm.transcript import FunctionCall, Json, Reasoning, Text, Written
from agents.support.text import jsonable

# For one turn, and for all the earlier turns of one request.
MAX_REASONING_CHARS = 100_000

Step = list[Annotated[Written, Field(discriminator="type")]]


class TurnSteps(BaseModel):
    """No other model or wire could read these, so they say whose they are.

    They lack what the reply itself has: the calls' names and arguments, and the text of the answer.
    """

    model: str
    api: str
    steps: list[Step] = []

    def add_answer(self, parts: Sequence[Written]) -> None:
        texts = [at for at, part in enumerate(parts) if isinstance(part, Text)]
        if texts and any(isinstance(part, Reasoning) or part.signature for part in parts):
            *earlier, last = parts[: texts[-1] + 1]
            assert isinstance(last, Text)
            self.steps.append([*earlier, replace(last, text="")])

    def add_calls(self, parts: Sequence[Written], made: int) -> None:
        """Add a step, of whose calls only the first `made` were made."""
        calls = [at for at, part in enumerate(parts) if isinstance(part, FunctionCall)]
        if made:
            kept = parts[: calls[made - 1] + 1]
            self.steps.append([_blanked(part) for part in kept])

    def to_store(self) -> Json:
        if not self.steps:
            return {}
        try:
            stored: Json = jsonable(self.model_dump())
        except ValueError:
            return {}
        return stored if size_of(stored) <= MAX_REASONING_CHARS else {}


def size_of(stored: object) -> int:
    return len(json.dumps(stored, ensure_ascii=False))


def tidied(parts: Sequence[Written], step: int) -> list[Written]:
    """Return a model's message as providers take it back: with no blank text, and with an id for each call."""
    tidy: list[Written] = []
    ids = set()
    for position, part in enumerate(parts):
        if isinstance(part, Text) and not (part.text.strip() or part.signature):
            continue
        if isinstance(part, FunctionCall):
            if not part.id or part.id in ids:
                part = replace(part, id=f"call{step:02}{position:03}")
            ids.add(part.id)
        tidy.append(part)
    return tidy


def _blanked(part: Written) -> Written:
    return replace(part, name="", args=None) if isinstance(part, FunctionCall) else part
