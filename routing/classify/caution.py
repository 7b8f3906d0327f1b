"""Caution marks the requests that the hub has inferred, so that the gate asks before they act."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from agents.base import FALLBACK
from agents.support import quoting
from routing.classify import router_model, subjects
from routing.classify.encoder import Encoder
from routing.classify.intent import Intent, RoutingQuery, Stage
from routing.classify.readability import Readability

# Words that may govern more than their own clause.
_FRAMES = re.compile(
    r"n['\u2019]t\b|\b(dont|not|never|if|unless|when(ever)? (i|you|it|we|they)|until|tomorrow|tonight|later|said|says?"
    r"|told|actually|wait|kidding|joking|instead|suppose|imagine|pretend|remind(er)?|note)\b",
    re.IGNORECASE,
)
_WRITES = re.compile(r"\b(write|draft|compose|translate|proofread|rewrite|summari[sz]e)\b", re.IGNORECASE)
_JOINED = re.compile(r"\b(and|then|also|plus|that|afterwards)\W*$", re.IGNORECASE)
_ASIDE = re.compile(r"[.!?;,](?=\s)|\s[-\u2013\u2014]+\s")


def with_caution(query: RoutingQuery, intents: Sequence[Intent], encoder: Encoder | None) -> list[Intent]:
    """Mark every later part as inferred, and a first one that may owe its meaning to the conversation."""
    first, *later = _keep_context(query, intents)
    if first.stage is not Stage.NAMED and _is_doubtful(query, first, encoder):
        first = replace(first, inferred=True)
    return [first, *(replace(intent, inferred=True) for intent in later)]


def switches_to_act(query: RoutingQuery, intent: Intent) -> bool:
    return intent.agent in query.acting and query.is_switch_to(intent.agent)


def _is_doubtful(query: RoutingQuery, intent: Intent, encoder: Encoder | None) -> bool:
    if _may_be_material(query, intent):
        return True
    if intent.vouched_for:
        return False
    if intent.agent in query.unconfirmed:  # or any answer but a yes would have the agent act
        return True
    if switches_to_act(query, intent) and not _words_can_tell(query, intent, encoder):
        return True
    return switches_unsurely(query, intent)


def _words_can_tell(query: RoutingQuery, intent: Intent, encoder: Encoder | None) -> bool:
    """Return whether a switch is left to the word lists here, which know only English."""
    if router_model.is_on() or query.agents[intent.agent].private:
        return False
    if not (encoder and encoder.is_english_only):
        return False
    readability = Readability(encoder)
    return not any(readability.reads_badly(own_words) for own_words, _ in _recent_turns(query))


def _recent_turns(query: RoutingQuery) -> list[tuple[str, str]]:
    """Return the user's own words in each of their last messages, with the agent that answered, if that is known."""
    followed = zip_longest(query.history, query.history[1:])
    turns = [(message.text, reply.agent if reply else "") for message, reply in followed if message.role == "user"]
    recent = turns[-subjects.RECENT_MESSAGES :]
    return [(quoting.own_words(text[: quoting.PASTE_CHARS]), agent) for text, agent in recent]


def switches_unsurely(query: RoutingQuery, intent: Intent) -> bool:
    """Return whether `intent` leaves the previous agent on a message that may be about that agent's reply."""
    if not query.previous or intent.agent in (FALLBACK, query.previous.agent):
        return False
    last_reply = query.history[-1].text if query.history else ""
    text = intent.subject or query.own_words
    previous = query.agents.get(query.previous.agent)
    return subjects.may_be_about_last_reply(
        text[: quoting.PASTE_CHARS], query.agents[intent.agent], previous, last_reply
    )


def _may_be_material(query: RoutingQuery, intent: Intent) -> bool:
    """Return whether it may be text to work on, as a command is after "Translate each line that I send"."""
    if not query.is_switch_to(intent.agent):
        return False
    turns = _recent_turns(query)
    if turns and subjects.announces_more(turns[-1][0]):
        return True
    # "Turn off all my lights" has the same form, and is a command.
    return any(
        subjects.covers_messages_to_come(text) and (agent not in query.acting or _WRITES.search(text))
        for text, agent in turns
    )


def _keep_context(query: RoutingQuery, intents: Sequence[Intent]) -> list[Intent]:
    """Give an agent that can act the whole message when the rest of it may change what its own part means.

    This is all that guards an agent that acts by itself, where the gate sees no call.
    """
    if len(intents) < 2:
        return list(intents)
    words = query.own_words
    kept = []
    for intent in intents:
        if intent is intents[0]:
            is_framed = _is_taken_back(intents) or any(_is_spoken_of(words, later) for later in intents[1:])
        else:
            is_framed = _is_framed(words, intent)
        if intent is intents[0] and _FRAMES.search(intent.subject):  # as in "Don't pay it, and write me a poem"
            intent = replace(intent, inferred=True)
        if is_framed and intent.agent in query.acting:
            intent = replace(intent, text=_whole_for(intent, query, intents), inferred=True)
        kept.append(intent)
    return kept


def _whole_for(intent: Intent, query: RoutingQuery, intents: Sequence[Intent]) -> str:
    """Return the message, less the parts that are for another agent which is private."""
    shown = [each.text for each in intents if each.agent == intent.agent or not query.agents[each.agent].private]
    return query.text if len(shown) == len(intents) else " ".join(shown)


def _is_taken_back(intents: Sequence[Intent]) -> bool:
    """Return whether an aside takes the first part back. Words inside another request are that request's own."""
    for later in intents[1:]:
        stretches = _ASIDE.split(later.subject)
        request = max(stretches, key=len)
        if any(_FRAMES.search(stretch) for stretch in stretches if stretch is not request):
            return True
    return False


def _is_spoken_of(words: str, later: Intent) -> bool:
    """Return whether a later part makes the first a text, as "How do you say that in French?" does."""
    before = words.partition(later.subject or words)[0]
    has_own_text = later.text != later.subject
    return subjects.points_back(later.subject) and not (has_own_text or _JOINED.search(before))


def _is_framed(words: str, intent: Intent) -> bool:
    before, _, after = words.partition(intent.subject or words)
    # After "Write an email to support." the next sentence is more likely its content than a second request.
    return bool(_FRAMES.search(f"{before} {after}") or (_WRITES.search(before) and not _JOINED.search(before)))
