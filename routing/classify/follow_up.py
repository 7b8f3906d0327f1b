"""This decides whether a message carries on with the agent that the conversation is with."""

import re

from agents.base import FALLBACK
from routing.classify.calibration import sigmoid
from routing.classify.classifier import Guess
from routing.classify.intent import PreviousAgent
from routing.classify.words import words

# To take over, another agent must lead by SWITCH + BREVITY / words: a short message says less about itself.
SWITCH = 0.2
BREVITY = 1.5
# An agent that can act keeps no longer message than this, unless it asked a question.
SHORT_WORDS = 6
SURE = 0.9
# A request that stands alone and scores this well is not taken for a follow-up just because it is short.
CLEAR = 0.7

_LEANS_ON_CONTEXT = re.compile(
    r"\b(it|its|that|those|them|they|he|she|his|her|one|another|again|more|less|instead|same|else|too|also"
    r"|(short|long|simpl|funni|bett|friendli)er|yes|yeah|yep|no|nope|ok|okay|sure|continue|go (on|ahead))\b"
    r"|^\W*(and|but|so|why|how|really|what about)\b",
    re.IGNORECASE,
)


def leans_on_context(text: str) -> bool:
    return bool(_LEANS_ON_CONTEXT.search(text))


def stays(guess: Guess, previous: PreviousAgent, *, can_act: bool) -> float:
    """Return the confidence with which the previous agent keeps the message, or 0 if it does not."""
    length = len(words(guess.text))
    if can_act and length > SHORT_WORDS and not previous.asked:
        return 0
    lead = guess.score - guess.scores.get(previous.agent, 0)
    stands_alone = not leans_on_context(guess.text)
    clear = stands_alone and length >= 2 and guess.score >= CLEAR
    margin = SWITCH + (0 if clear else BREVITY / max(length, 3)) - lead
    if guess.top == FALLBACK:
        # Its examples are short and vague, as follow-ups are. It takes only what plainly stands alone.
        if guess.confidence >= SURE and stands_alone and (can_act or not previous.asked):
            return 0
        margin = max(margin, 0)
    elif margin <= 0 and length:
        return 0
    return float(sigmoid(1.2 + 1.2 * margin))
