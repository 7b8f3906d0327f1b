"""What makes a message a direct request. The rules accept wording that they know, and doubt all the rest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from agents.starter.numerals import in_digits
from agents.starter.spelling import mended
from agents.support.quoting import passages, unquoted

# Stands for a quotation or a paste. Were they just dropped, `refund "20" on A17` would be a full refund.
QUOTED = "<quoted>"

_BREAK = re.compile(r"([.!?;]+(?=\s|$)|,(?!\d)|\s[-\u2013\u2014]+\s(?![\d$])|\b(?:and|then|because|since|but|so)\b)")
_COURTESY = re.compile(
    r"\b(?:please|pls|plz|kindly|thanks(?: a lot| in advance)?|thank you(?: very much)?|thx|cheers|for me"
    r"|right (?:now|away)|now|asap|immediately|if (?:you can|you could|possible|you don't mind))\b"
    r"|^\W*(?:(?:hi|hello|hey)(?: there)?|good (?:morning|afternoon|evening|night)|goodnight)\b"
    r"|:-?\)|[\U0001f600-\U0001f60a\U0001f64f\U0001f44d]"
)
_LEAD_IN = re.compile(r"^(?:(?:ok|okay|yes|yeah|great|good|alright|well|oh|sorry|actually|just|go ahead)\b ?)+")
# A comma may introduce reported speech or follow a name, unless "now" comes next or the word is a noise like "brr".
_REACTION = re.compile(
    r"(?:(?:[a-z']+,? ){0,2}[a-z']+(?:[.!]+ |, (?=now\b))|[b-df-hj-np-tv-xz]{2,}, )(?:(?:and|also|now)\b,? )*"
)
_POLITE = re.compile(
    r"^(?:(?:can|could|would|will) (?:you|u)(?: be able to| mind)?|(?:can|could|may) (?:i|we) (?:get|have|request)"
    r"|i(?: was wondering| wonder) if you could|let's"
    r"|(?:i|we)(?: really| just| still)?(?: want| need| demand| request|'d like| would like|(?:'m| am) requesting)"
    r"(?: you)?(?: to)?)\b(?: (?:just|also|possibly|go ahead)\b)* ?"
)
_HEDGE = re.compile(
    r"\b(?:if|unless|when|whenever|once|until|after|before|provided|assuming|suppose|supposing|imagine|pretend"
    r"|hypothetically|maybe|perhaps|might|in case|whether|later|tomorrow|tonight|next|soon|eventually|every"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|at \d+|in (?:\d+|an?) (?:sec|min|hour|day|week|month)\w*"
    r"|said|says?|told|wrote|translate|kidding|joking|wait|hold (?:on|off)|never ?mind)\b"
)
_NEGATION = re.compile(r"\b(?:no|not|never|dont|cannot)\b|n't\b")
_DROPS = re.compile(
    r"(?:(?:no|nope|nah|none|neither|nothing|never ?mind|nvm|stop|don't|(?:forget|cancel|leave)(?: it| that)?"
    r"|forget about it|i(?:'ve)? changed my mind)\b ?)+"
)
_AGREES = re.compile(
    r"(?:(?:yes|yeah|yep|sure|ok|okay|confirm|correct|go ahead|(?:please )?do it|please do)\b[ ,.!]*)+"
    r"(?:(?:please|thanks|thank you)[.!]*)?"
)


@dataclass(frozen=True)
class Clause:
    """A stretch between two conjunctions or stops, without its courtesies."""

    words: str
    # It opened with "could you" or "I'd like".
    polite: bool
    # It ended with a question mark that politeness does not explain.
    questioning: bool


def plain(text: str) -> str:
    """The user's own words, in lower case and with numbers in digits."""
    own = [passage for passage in passages(text) if passage.own]
    lines = [unquoted(line, f" {QUOTED} ") for passage in own for line in passage.masked.splitlines()]
    if sum(len(passage.masked) for passage in own) < len(text.strip()):
        lines.append(QUOTED)
    words = "; ".join(filter(None, lines)).lower().replace("\u2019", "'")
    return in_digits(mended(words))


def without_reaction(words: str, topic: re.Pattern[str]) -> str:
    """Drop a short opening such as "Lovely!", which answers the last reply and has nothing of `topic`."""
    found = _REACTION.match(words)
    if not found or topic.search(found[0]) or is_hedged(found[0]) or is_negated(found[0]):
        return words
    return without_reaction(words[found.end() :], topic)


def clauses(words: str) -> list[Clause]:
    pieces = _BREAK.split(words)
    found, polite_sentence = [], False
    for piece, ending in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        bare = _LEAD_IN.sub("", " ".join(_COURTESY.sub(" ", piece).split()))
        request = _POLITE.sub("", bare)
        polite_sentence = polite_sentence or request != bare or "please" in piece
        if request:
            found.append(Clause(request, polite=request != bare, questioning="?" in ending and not polite_sentence))
        if ending.startswith((".", "!", "?")):
            polite_sentence = False
    return found


def is_hedged(words: str) -> bool:
    """Whether it has a condition, a time to come, someone else's speech or a second thought."""
    return bool(_HEDGE.search(words))


def opens_with_hedge(words: str) -> bool:
    return bool(_HEDGE.match(words))


def is_negated(words: str) -> bool:
    return bool(_NEGATION.search(words))


def drops_it(words: str) -> bool:
    return bool(_DROPS.fullmatch(" ".join(clause.words for clause in clauses(words))))


def agrees(words: str) -> bool:
    return bool(_AGREES.fullmatch(words))


def only(vocabulary: str, words: str) -> bool:
    """Whether every word is one of the space-separated `vocabulary`."""
    return set(words.split()) <= set(vocabulary.split())


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)
