import hashlib
import json
import random
import sys

from agents.base import Caller, Message
from routing.conversations.fingerprints import fingerprints

SPACES = [each for each in map(chr, range(sys.maxunicode + 1)) if each.isspace()]


def test_a_stored_fingerprint_is_that_of_the_words_however_they_are_spaced():
    caller, chance = Caller("app"), random.Random(0)
    pieces = [*SPACES, " " * 37, "a", "card", "中", "\u200b", "\x00", "\ud800"]
    for _ in range(500):
        text = "".join(chance.choices(pieces, k=chance.randrange(30)))
        stored = hashlib.sha256(json.dumps([caller.id, [" ".join(text.split())]]).encode()).hexdigest()[:32]
        assert fingerprints(caller, [Message("user", text)]) == (stored, stored)
