"""Reads what the model wrote. Servers do not all enforce the schema, so every entry is checked."""

import unicodedata
from dataclasses import dataclass
from typing import Any

from routing.classify.examples import Example
from routing.classify.words import fold, words
from routing.learning.drafting.prompt import Assignment
from routing.support.model_json import objects_in

MAX_CHARS = 500
# Models miscount. Cutting a list at the very count that was asked for could lose its last language.
COUNT_ALLOWANCE = 2

# Controls, surrogates, and the line and paragraph separators.
_UNWANTED_CATEGORIES = ("Cc", "Cs", "Zl", "Zp")


class UnusableReply(Exception):
    pass


@dataclass(frozen=True)
class Written:
    examples: list[Example]
    # How many entries were invalid, or too many.
    left_out: int


def read(reply: str, assignment: Assignment) -> Written:
    answer = _find_answer(reply)
    examples = answer["examples"]
    near_misses = answer.get("near_misses")
    if not isinstance(near_misses, list):
        near_misses = []
    kept = _valid(examples, assignment)[: COUNT_ALLOWANCE * assignment.examples]
    if not any(example.agent == assignment.agent for example in kept):
        raise UnusableReply(f'"examples" had no single line of text of up to {MAX_CHARS} characters')
    kept += _valid(near_misses, assignment)[: COUNT_ALLOWANCE * assignment.near_misses]
    return Written(kept, left_out=len(examples) + len(near_misses) - len(kept))


def _find_answer(reply: str) -> dict[str, Any]:
    for found in objects_in(reply):
        if isinstance(found.get("examples"), list):
            return found
    raise UnusableReply('it was not a JSON object with a list of "examples"')


def _valid(entries: list[Any], assignment: Assignment) -> list[Example]:
    names = {fold(name): name for name in assignment.routed}
    examples = []
    for entry in entries:
        text = entry
        agent = assignment.agent
        if isinstance(entry, dict):
            text = entry.get("text")
            agent = entry.get("agent", agent)
        if not isinstance(text, str) or not isinstance(agent, str):
            continue
        if agent not in assignment.routed:
            agent = names.get(fold(agent.strip()), "")
        if agent and _is_one_message(text.strip()):
            examples.append(Example(" ".join(text.split()), agent))
    return examples


def _is_one_message(text: str) -> bool:
    if len(text) > MAX_CHARS or not words(text):
        return False
    return not any(unicodedata.category(character) in _UNWANTED_CATEGORIES for character in text)
