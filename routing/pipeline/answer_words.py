"""Reads a message as an answer about a call that has just been shown: a yes, a no, or a wish to take it back.

All of the message must be understood. So a word that is missing here can only leave a call undone, and never runs one.
"""

import json
import re

from routing.classify.words import words
from routing.models import ToolCall

MAX_CHARS = 300

_YES = (
    r"y|yes|yeah|yep|yup|sure|ok|okay|confirm(?:ed)?|i confirm|correct|go ahead|(?:do|run) it|please do"
    r"|ja|oui|s[ií]|sim|да|是(?: 的)?|好(?: 的)?|は い|네"
)
_NO = r"n|no|nope|nah|don't|do not|don't do it|nein|non|não|nee|нет|不(?: 要)?|い い え"
_THANKS = r"thanks|thank you|danke|merci|gracias"
_COURTESY = rf"please|bitte|por favor|{_THANKS}"
_TAKE_BACK = (
    r"cancel|withdraw|stop|never ?mind|forget|(?:i )?(?:don't|do not|no longer) want|don't|do not"
    r"|abbrechen|annule[rz]?|cancelar?|отмен\w+|取 消"
)
_TAKES_BACK = re.compile(rf"(?:(?:actually|no|{_COURTESY}) )*(?:{_TAKE_BACK})(?P<what>(?: .+)?)")
_POINTERS = "it that this the my on of for do request anymore please thanks"


def yes_or_no(message: str) -> bool | None:
    """None unless the whole message is a plain yes or no."""
    said = _plain_words(message)
    for answer, pattern in ((True, _YES), (False, _NO)):
        if re.fullmatch(rf"(?:{pattern})(?: (?:{pattern}|{_COURTESY})){{0,4}}", said):
            return answer
    return None


def gives_thanks(message: str) -> bool:
    return bool(re.search(rf"\b(?:{_THANKS})\b", _plain_words(message)))


def may_take_back(message: str) -> bool:
    return bool(_TAKES_BACK.fullmatch(_plain_words(message)))


def takes_back(message: str, call: ToolCall) -> bool:
    """Whether it does so with no words but the call's own, as "cancel that" and "withdraw the refund on A17" do."""
    found = _TAKES_BACK.fullmatch(_plain_words(message))
    if not found:
        return False
    described = f"{call.tool} {call.agent} {json.dumps(call.args, ensure_ascii=False)[:2000]}"
    return _stems(found["what"]) <= _stems(f"{_POINTERS} {described.replace('_', ' ')}")


def _stems(text: str) -> set[str]:
    return {re.sub(r"(?<=\w{3})(?:ment|ing|s)$", "", word) for word in words(text)}


def _plain_words(message: str) -> str:
    """Empty for a message that is long, or that asks or quotes something."""
    if len(message) > MAX_CHARS or re.search(r"[^\w\s.,!'\u2019\u3002\uff01]", message):
        return ""
    return " ".join(words(message))
