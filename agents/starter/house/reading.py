"""Reads a message as commands for the house: all of it, or none."""

import re

from agents.starter import wording
from agents.starter.house import devices, heating, timers
from agents.starter.house.commands import Command
from agents.starter.house.layout import DEVICES

_SYNONYMS = {
    r"lamp(s?)": r"light\1",
    r"lighting|every light": "lights",
    r"lounge|living-?room|sitting room": "living room",
    r"hall|corridor": "hallway",
    r"study": "office",
    r"television|telly": "tv",
    r"coffee ?(?:machine|maker|pot)": "coffee maker",
    r"heating|heater|heat|temperature|temp": "thermostat",
    r"(?:shut|power) down": "turn off",
    r"(turn|switch|start)ing": r"\1",
    r"(need|want|like|have|get) ((?:the|my|all) [a-z ]{2,30}?) (?:turned|switched) (on|off)": r"\1 \2 \3",
    r"(set|dim|put)[tm]ing": r"\1",
    r"apart from|except for|except in|but not": "except",
    r"(?:full|max|maximum) brightness": "100%",
    r"half brightness": "50%",
}
_VERB = re.compile(
    r"(?:also )?(?:turn|switch|put|shut|power|flip|set|make|dim|brighten|kill|start|stop|cancel|raise|lower|increase"
    r"|decrease|reduce|change|adjust)\b"
)
_TOPIC = re.compile(r"\b(?:thermostat|timers?)\b")
_SETTING = re.compile(rf"{devices.STATE.pattern}|%|\bpercent\b|\bto \d")
# Says how somebody or the room is, and so casts no doubt on a command. "It's a quotation" says what a text is.
_REASON = re.compile(
    r"(?:it|i|we|they|nobody|no one|everyone)(?:'s|'m|'re| is| am| are)(?: (?:too|very|really|a bit|getting|way))*"
    r" (?:(?:going|off|heading) (?:out|to bed|to sleep)|(?!not\b|just\b|only\b)[a-z]+)"
    r"(?: (?:in here|in there|outside))?"
    r"|(?:i|we) (?:can't|cannot|can barely) (?:see|hear|sleep|read|think)(?: \w+){0,3}"
    r"|(?:nobody|no one)(?:'s| is) in t?here"
)
_ABOUT_THE_HOUSE = re.compile(rf"{devices.NAMES.pattern}|{_TOPIC.pattern}|{_SETTING.pattern}|{heating.MENTION.pattern}")
_ALSO = re.compile(r"^(?:and|also|now|(?:do the )?same)\b|\b(?:too|as well|also)\W*$")
# What the agent last said, and the command that a bare answer to it completes.
_QUESTIONS = {
    r"Which light or switch should I turn (on|off)\?": r"turn \1 {}",
    re.escape(heating.QUESTION): "set the thermostat to {}",
    r"How long should the ([a-z ]*)timer run\?": r"set a \1timer for {}",
    r"Which timer should I cancel\?": "cancel the timer {}",
}
_DEEDS = {r"Turned (on|off) [^.\n]+\.": r"turn \1 {}", r"Set [^.\n]+ to (\d+%)\.": r"set {} to \1"}


def normalise(text: str) -> str:
    words = wording.plain(text)
    for pattern, word in _SYNONYMS.items():
        words = re.sub(rf"\b(?:{pattern})\b", word, words)
    return words


def read(words: str, last_reply: str) -> list[Command]:
    """Return the commands, or none unless every clause is a command or a reason for one. Raises `Unclear`."""
    request = wording.without_reaction(words, _ABOUT_THE_HOUSE)
    clauses = [clause for clause in wording.clauses(request) if not _is_reason(clause.words)]
    orders = _join([clause.words for clause in clauses])
    discussed = [name for name in DEVICES if re.search(rf"\bthe {name}\b", last_reply, re.IGNORECASE)]
    if len(orders) == 1 and (completed := _complete(orders[0], last_reply, also=bool(_ALSO.search(words)))):
        return [completed]
    if any(clause.questioning for clause in clauses):
        return []
    commands = []
    for order in orders:
        if not (command := _command(order, discussed)):
            return []
        commands.append(command)
        discussed = list(getattr(command, "devices", ()))
    return commands


def _is_reason(clause: str) -> bool:
    return bool(_REASON.fullmatch(clause)) and not wording.is_hedged(clause)


def _join(clauses: list[str]) -> list[str]:
    """Puts "turn off the kitchen and bedroom lights" back together."""
    orders: list[str] = []
    for clause in clauses:
        sets_again = orders and _SETTING.search(clause) and _SETTING.search(orders[-1])
        if not orders or sets_again or _VERB.match(clause) or _TOPIC.search(clause):
            orders.append(clause)
        else:
            orders[-1] += f" and {clause}"
    return orders


def _complete(answer: str, last_reply: str, *, also: bool) -> Command | None:
    """Reads "21" after a question, or "the hallway too" after a command."""
    if _VERB.match(answer):
        return None
    answer = re.sub(r"^(?:(?:do )?(?:the )?same (?:for|in|with)|for|to) |(?<=\w) (?:timer|one)$", "", answer)
    if devices.STATE.search(answer):
        return None
    for said, template in (_QUESTIONS | _DEEDS if also else _QUESTIONS).items():
        if found := re.search(rf"{said}\Z", last_reply):
            return _command(found.expand(template).format(answer), [])
    return None


def _command(order: str, discussed: list[str]) -> Command | None:
    if "timer" in order:
        return timers.read(order)
    return heating.read(order) or devices.read(order, discussed)
