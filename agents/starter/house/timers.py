"""Reads commands for timers."""

import re

from agents.starter.house.commands import CancelTimer, StartTimer, Unclear
from agents.starter.house.layout import MAX_TIMER_SECONDS
from agents.starter.wording import is_hedged, is_negated

_SECONDS = {"h": 3600, "m": 60, "s": 1}
_SPAN = re.compile(r"(?<!\S)(?:for )?(\d{1,6}(?:\.\d+)?)[ -]?(h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)\b")
_LABEL = r"(?!(?:in|at|on|for|is|was|set|timers?)\b)[a-z]{1,18}"
_START = re.compile(
    r"(?:(?:set|start|create|add|make|put|give)(?: me| up| on)? )?(?:(?:an?|another) )?(?:new )?"
    rf"(?:(?P<before>{_LABEL}) )?timer"
    rf"(?: (?:for|called|named|labell?ed)(?: the| my)? (?P<after>{_LABEL}(?: {_LABEL})?))?"
)
_CANCEL = re.compile(
    r"(?:cancel|stop|delete|clear|remove|end|kill|turn off)(?P<every> all(?: of)?| both)?(?: the| my| that)?"
    r"(?: (?P<before>[a-z]+(?: [a-z]+)?))? timer(?P<plural>s)?(?: (?:for |called )?(?:the )?(?P<after>\w+))?"
)
_VERB = re.compile(r"(?:set|start|create|add|make|put|give|an?|another)\b")


def read(words: str) -> StartTimer | CancelTimer | None:
    if is_hedged(words) or is_negated(words):
        return None
    if found := _CANCEL.fullmatch(words):
        label = found["before"] or found["after"] or ""
        return CancelTimer(label, every=not label and bool(found["every"] or found["plural"]))
    words = re.sub(r"\ban? (hour|minute)\b", r"1 \1", words.replace("half an hour", "30 minutes"))
    spans = _SPAN.findall(words)
    rest = " ".join(word for word in _SPAN.sub(" ", words).split() if word != "and")
    found = _START.fullmatch(re.sub(r"^(set|start) (?:the|my) ", r"\1 a ", rest))
    # Without a verb or an article, the word before "timer" could be any verb at all.
    if not found or (found["before"] and not _VERB.match(rest)) or len({unit[0] for _, unit in spans}) < len(spans):
        return None
    label = found["after"] or found["before"] or ""
    timer = f"{label} timer".strip()
    question = f"How long should the {timer} run?"
    if not spans:
        if _VERB.match(rest):
            raise Unclear(question)
        return None
    seconds = round(sum(float(number) * _SECONDS[unit[0]] for number, unit in spans))
    if not 0 < seconds <= MAX_TIMER_SECONDS:
        raise Unclear(f"A timer runs for between a second and {spoken(MAX_TIMER_SECONDS)}. {question}")
    return StartTimer(seconds, label)


def spoken(seconds: int) -> str:
    parts = {"hour": seconds // 3600, "minute": seconds // 60 % 60, "second": seconds % 60}
    return " ".join(f"{number} {unit}{'s' * (number != 1)}" for unit, number in parts.items() if number)
