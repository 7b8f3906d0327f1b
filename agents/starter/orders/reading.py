"""Reads a message as a request about an order."""

import re
from dataclasses import dataclass
from enum import StrEnum

from agents.starter import wording
from agents.starter.orders.amounts import REST, Amount, hints_at_amount, take_amounts
from agents.starter.wording import Clause


class Action(StrEnum):
    LOOK_UP = "look up"
    REFUND = "refund"
    EMAIL = "email a receipt for"
    DELETE = "delete"


@dataclass(frozen=True)
class OrderRequest:
    action: Action
    order_ids: tuple[str, ...] = ()
    # None when the message seems to name an amount that was not understood.
    amount: Amount | None = REST
    to: str = ""
    # False when it needs a yes first.
    sure: bool = True


_ID = re.compile(
    r"(?<![\w@.-])(?:#?[a-z]-?\d{1,10}|#\d{1,10}|(?<=order )\d{1,10})(?![\w@%]|[.,-]\w)(?! ?(?:dollar|buck|percent))",
    re.IGNORECASE | re.ASCII,
)
_DRESSED_ID = re.compile(r"(?::\s*|[\"'`(\u201c\u2018])(#?[A-Za-z]\d{1,10})(?:[\"'`)\u201d\u2019]|(?=[\s.,?!]|$))")
_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,4}")
_PRODUCT = r"(?:noise-cancelling )?headphones|(?:laptop )?stand"
_THE_PRODUCT = re.compile(rf"\b(?:the|my) (?:{_PRODUCT})\b")
_PRONOUN = re.compile(r"\b(?:it|that|this|them|the order)\b")

_OPENINGS = {
    Action.EMAIL: r"(?:(?:re)?send(?:ing)?\b.*\b(?:receipt|confirmation|e-?mail|details)|e-?mail(?:ing)?)\b",
    Action.DELETE: r"(?:delete|deleting|remove|erase)\b",
    Action.REFUND: r"(?:(?:a |partial )*refund(?:ing)?|reimburse|(?:my )?money back|cancel|return"
    r"|(?:issue|process|give|send|make|do|get|have|request|pay|start)\b.*\b(?:refund|back))\b",
}
_WANTS_REFUND = re.compile(r"\b(?:refund(?:ed)?|reimbursed|reimbursement)\b|^(?:my |the |of )*(?:money )?back\b")
_ABOUT_REFUNDS = re.compile(
    r"\b(?:status|policy|history|update|info\w*|details|know|see|check|ask|how|why|what|received|arrived)\b"
    r"|^(?:do|have) (?:i|you|we|they)\b|^cancel\b.*\brefund|\brefund (?:receipt|number|id|reference)"
)
_ABOUT_AN_ORDER = re.compile(
    rf"refund|reimburs|money|cancel|return|order|half|part|{_PRODUCT}|{'|'.join(_OPENINGS.values())}"
)
_COMMON = "a an the my me us this that it them order number id for on of from to with also too just only"
_VOCABULARY = {
    Action.EMAIL: f"{_COMMON} send sending resend email e-mail emailing receipt confirmation details status copy about "
    "address customer refund",
    Action.DELETE: f"{_COMMON} delete deleting remove erase system database permanently",
    Action.REFUND: f"{_COMMON} refund refunding refunded reimburse reimbursed reimbursement money back issue process "
    "give send make do get have request pay start be in partial another more customer card purchase cancel return",
}
# Says what is wrong with a purchase, and so casts no doubt on a request beside it.
_COMPLAINT = re.compile(
    rf"(?:it|they|(?:(?:the|my|this) )?(?:order|item|package|parcel|box|delivery|product|{_PRODUCT})|)(?:'s|'re)? ?"
    r"(?:(?:is|are|was|were|has|have|had|does|do|did)(?:n't)? |not |never |still |been |very |too |a bit )*"
    r"(?:arrived?|came|broke|broken|damaged|defective|faulty|scratched|cracked|late|lost|missing|wrong|work|working"
    r"|fit|stopped working|showed up|turned up)"
    r"(?: (?:broken|damaged|late|scratched|cracked|yesterday|\d+ \w+ (?:ago|late)))?"
    r"|i (?:ordered|bought|received|got|returned)(?: (?:it|them|this|order))?(?: (?:yesterday|last \w+|\d+ \w+ ago))?"
    r"|i (?:don't|do not|no longer) (?:like|need) (?:it|them)(?: anymore)?"
    r"|i(?:'m| am) (?:not happy|unhappy)(?: with it)?"
)


def normalise(text: str) -> str:
    """An id is the user's own even in quotation marks or after a colon."""
    return wording.plain(_DRESSED_ID.sub(_undress, text)).replace("that one", "it").replace("this one", "it")


def order_ids(words: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(re.sub("[#-]", "", found).upper() for found in _ID.findall(words)))


def without_ids(words: str) -> str:
    return " ".join(_ID.sub(" ", words).split())


def points_back(words: str) -> bool:
    """Whether "it" can only be the order that was just discussed."""
    return bool(_PRONOUN.search(words)) and not re.search(rf"\b(?:{_PRODUCT}|other|another)\b", words)


def is_fragment(words: str) -> bool:
    """Whether it holds no more than ids and amounts, as a short answer does."""
    return wording.only(f"{_COMMON} it's is", take_amounts(without_ids(words))[1])


def read(words: str) -> OrderRequest:
    """Anything but a direct request is a look-up."""
    clauses = wording.clauses(wording.without_reaction(words, _ABOUT_AN_ORDER))
    ids = order_ids(words)
    actions = {clause: action for clause in clauses if (action := _action(clause))}
    # Inside a clause that tells a story, such as "it broke after a week", a hedge is only a reason to ask first.
    hedges = [
        wording.is_hedged(each.words) if each in actions else wording.opens_with_hedge(each.words) for each in clauses
    ]
    if not actions or any(hedges):
        return OrderRequest(Action.LOOK_UP, ids)
    action = Action.REFUND if Action.REFUND in actions.values() else next(iter(actions.values()))
    asking = [each for each in clauses if actions.get(each) is action or is_fragment(each.words)]
    # A refund sends its own confirmation.
    others = [without_ids(each.words) for each in clauses if each not in asking and actions.get(each) != Action.EMAIL]
    asked = " ".join(clause.words for clause in asking)
    addresses = _ADDRESS.findall(words)
    amounts, rest = take_amounts(_THE_PRODUCT.sub(" ", without_ids(_ADDRESS.sub(" ", asked))))
    known = wording.only(f"{_VOCABULARY[action]} it's is", rest)
    if wording.is_negated(rest) or (action is not Action.REFUND and (amounts or not known)):
        return OrderRequest(Action.LOOK_UP, ids)
    sure = (
        all(_COMPLAINT.fullmatch(other) for other in others)
        and not any(wording.is_hedged(clause.words) for clause in clauses)
        and not any(clause.questioning for clause in clauses)
        and not (addresses and action is not Action.EMAIL)
        and len(addresses) <= 1
        and (action is not Action.REFUND or bool(re.search(r"refund|reimburse|back", rest)))
        and not re.search(r"\b(?:cancel|return)\b.*\brefund|\bis\b|\bback (?:to me|of)\b", rest)
    )
    amount = _one_amount(amounts, " ".join([rest, *others])) if known else None
    return OrderRequest(action, ids, amount, addresses[0] if addresses and action is Action.EMAIL else "", sure)


def _undress(found: re.Match[str]) -> str:
    """An opening quotation mark stays if it opens more than the id."""
    return f" {found[1]}" if found[0].startswith(":") or not found[0].endswith(found[1]) else found[0]


def _action(clause: Clause) -> Action | None:
    amounts, rest = take_amounts(without_ids(clause.words))
    words = " ".join(rest.split())
    opened = next((action for action, opening in _OPENINGS.items() if re.match(opening, words)), None)
    if opened in (Action.EMAIL, Action.DELETE):
        return opened
    if _ABOUT_REFUNDS.search(words):
        return None
    # "Give me 20 back" is about money, and "get back to me" is not.
    if not (amounts or re.search(r"refund|reimburse|money|^cancel|^return", words)):
        return None
    return Action.REFUND if opened or (clause.polite and _WANTS_REFUND.search(words)) else None


def _one_amount(amounts: list[Amount], other_words: str) -> Amount | None:
    if not amounts:
        return None if hints_at_amount(other_words) else REST
    return amounts[0] if len(amounts) == 1 else None
