"""Reads a message as an answer about a waiting call: a yes, a no, or a wish to take it back.

All of the message, or of a clause, must be understood. So a word that is missing here can only leave a call waiting,
where its buttons still work, and never releases one.
"""

import json
import re
from collections.abc import Sequence

from agents.support import quoting
from routing.classify.words import words
from routing.models import Approval

MAX_CHARS = 300

_YES = (
    r"y|yes|yeah|yep|yup|sure|ok|okay|confirm(?:ed)?|i confirm|correct|go ahead|do it|please do"
    r"|ja|oui|s[ií]|sim|да|是(?: 的)?|好(?: 的)?|は い|네"
)
_NO = r"n|no|nope|nah|don't|do not|don't do it|nein|non|não|nee|нет|不(?: 要)?|い い え"
_COURTESY = r"please|thanks|thank you|bitte|danke|merci|por favor|gracias"
_TAKES_BACK = re.compile(
    r"\b(?:cancel|withdraw|retract|revoke|undo|abort|stop|scrap|scratch|drop|forget|disregard|ignore|skip|nvm"
    r"|never ?mind|hold off|call (?:\w+ ){0,3}?off|take (?:\w+ ){0,3}?back|changed my mind|no need"
    # "I don't have my refund" is a complaint. Only a wish or an order takes something back.
    r"|(?:don't|dont|do not|no longer) (?:want|need)(?! to\b)|(?<!\bi )(?<!\bwe )(?<!\byou )(?:don't|dont|do not)"
    r"|abbrechen|stornieren|annule[rz]?|cancelar?|отмен\w+|取 消)\b"
)
_FILLERS = frozenset(
    words(
        "i i'd i've i'm we you can could would will want wanna need like to it that this them those these the my our a "
        "an of on for about all both request requests call approval pending waiting one last please pls thanks thank "
        "actually just oh ok okay no wait sorry now then let's do go ahead with bother anymore any more after have "
        "second thought thoughts whole thing"
    )
)
_CLAUSE_END = re.compile(r"[,;!?\n\u3002\uff0c]|\.(?!\d)|\s[-\u2013\u2014]+\s|\s(?:and|but|because)\s", re.IGNORECASE)


def yes_or_no(message: str) -> bool | None:
    """None unless the whole message is a plain yes or no."""
    if len(message) > MAX_CHARS or re.search(r"[^\w\s.,!'\u2019\u3002\uff01]", message):
        return None
    said = " ".join(words(message))
    for answer, pattern in ((True, _YES), (False, _NO)):
        if re.fullmatch(rf"(?:{pattern})(?: (?:{pattern}|{_COURTESY})){{0,4}}", said):
            return answer
    return None


class Retraction:
    """The clauses of a message that take something back."""

    def __init__(self, message: str) -> None:
        own = quoting.own_words(message) if len(message) <= MAX_CHARS else ""
        clauses = [" ".join(words(clause)) for clause in _CLAUSE_END.split(own)]
        # What else each clause has in it. "Don't cancel that" takes nothing back.
        self._rests = [_rest(clause) for clause in clauses if len(_TAKES_BACK.findall(clause)) == 1]
        self._takes_all = any(map(_says_all, clauses))
        self._other_words = any(_rest(clause) for clause in clauses if not _TAKES_BACK.search(clause))

    def __bool__(self) -> bool:
        return bool(self._rests)

    @property
    def is_whole_message(self) -> bool:
        return not self._other_words

    def names(self, pending: Sequence[Approval]) -> list[Approval]:
        """The calls that it speaks of in their own words, as "cancel the refund on A17" does."""
        return [each for each in pending if any(rest and rest <= _words_of(each) for rest in self._rests)]

    def points_at(self, pending: Sequence[Approval]) -> list[Approval]:
        """The calls that a bare "cancel that" would mean: those of the newest request."""
        if not pending or all(self._rests):
            return []
        return [each for each in pending if self._takes_all or each.call.decision == pending[-1].call.decision]


def _says_all(clause: str) -> bool:
    """As "cancel both" and "all of them" do, and "all good" does not."""
    is_about_calls = _TAKES_BACK.search(clause) or not _rest(clause)
    return bool(is_about_calls and {"all", "both"} & set(clause.split()) and "after all" not in clause)


def _rest(clause: str) -> set[str]:
    return {_stem(word) for word in _TAKES_BACK.sub(" ", clause).split() if word not in _FILLERS}


def _words_of(approval: Approval) -> set[str]:
    call = approval.call
    text = f"{call.tool} {call.agent} {json.dumps(call.args, ensure_ascii=False)[:2000]}"
    return {_stem(word) for word in words(text.replace("_", " "))}


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ments?|ing|ed|s)$", "", word)
