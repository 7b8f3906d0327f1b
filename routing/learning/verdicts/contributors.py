"""These two rules keep any one key or person from deciding what the router learns."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from routing.access.callers import CallerId
from routing.classify.examples import Example
from routing.classify.similarity import Vectors, similarities
from routing.models import LearnedExample

# Shares are limited once several others have supplied this many verdicts between them.
# Any sooner, and a few people trying the hub out would stop it learning from its one real caller.
OTHERS_VERDICTS = 80
# A contributor's share is then this many verdicts, or so many times the others' mean if that is more.
LEAST_SHARE = 50
TIMES_THE_MEAN = 1.5

# Two texts that are this alike should be for the same agent.
ALIKE = 0.45
# A contributor is in dispute when this many of their verdicts, and this share of those that can be compared, differ.
DISPUTES = 12
DISPUTED_SHARE = 0.8
# A smaller share is enough when this many different people contradict them.
MANY_PEOPLE = 15
SHARE_AGAINST_MANY = 0.6


def over_their_share(live: Sequence[LearnedExample], new: Sequence[LearnedExample]) -> list[LearnedExample]:
    """Return those of `new` that a person has too many of, or a key, whichever people it spoke for."""
    excess = _excess(live, new, lambda row: row.owner)
    live_from_keys = [row for row in live if _key_of(row)]
    new_from_keys = [row for row in new if _key_of(row) and row not in excess]
    return excess + _excess(live_from_keys, new_from_keys, _key_of)


def disputed(rows: Sequence[LearnedExample], written: Sequence[Example], vectors: Vectors) -> list[LearnedExample]:
    """Return all the verdicts of contributors whom other people, or the written examples, mostly contradict.

    Each verdict is compared with the nearest text that is not its contributor's own.
    """
    # What is written comes first, and has no owner.
    texts = [each.text for each in written] + [row.text for row in rows]
    agents = np.array([each.agent for each in written] + [row.agent for row in rows])
    owners = np.array([None] * len(written) + [row.owner for row in rows])
    row_agents, row_owners = agents[len(written) :], owners[len(written) :]
    alike = similarities([row.text for row in rows], texts, vectors)
    alike[row_owners[:, None] == owners] = 0
    departs = np.zeros(len(rows), bool)
    if written:
        departs = agents[alike[:, : len(written)].argmax(axis=1)] != row_agents

    losers = set()
    while True:
        nearest = alike.argmax(axis=1)
        compared = alike.max(axis=1) >= ALIKE
        differs = compared & (agents[nearest] != row_agents)
        in_dispute = []
        for owner, count in Counter(row_owners[differs]).items():
            theirs = row_owners == owner
            witnesses = nearest[theirs & differs]
            people = set(owners[witnesses]) - {None}
            share = SHARE_AGAINST_MANY if len(people) >= MANY_PEOPLE else DISPUTED_SHARE
            if count < DISPUTES or count < share * compared[theirs].sum():
                continue
            # If only what is written for one or two agents contradicts them, it is as likely that which misleads.
            if people or len(set(agents[witnesses])) > 2:
                in_dispute.append(owner)
        if not in_dispute:
            return [row for row in rows if row.owner in losers]
        # A dispute has two sides, and the one that departs more from what is written loses it.
        loser = max(in_dispute, key=lambda owner: departs[row_owners == owner].mean())
        losers.add(loser)
        alike[row_owners == loser] = 0
        alike[:, owners == loser] = 0


def _excess(
    live: Sequence[LearnedExample], new: Sequence[LearnedExample], contributor_of: Callable[[LearnedExample], str]
) -> list[LearnedExample]:
    offered = Counter(map(contributor_of, [*live, *new]))
    taken = Counter(map(contributor_of, live))
    others = len(offered) - 1
    excess = []
    for row in new:
        contributor = contributor_of(row)
        taken[contributor] += 1
        from_others = len(live) + len(new) - offered[contributor]
        if others <= 1 or from_others < OTHERS_VERDICTS:
            continue
        if taken[contributor] > max(LEAST_SHARE, TIMES_THE_MEAN * from_others / others):
            excess.append(row)
    return excess


def _key_of(row: LearnedExample) -> str:
    caller = CallerId.parse(row.owner)
    if caller and caller.kind == "key":
        return str(caller.pk)
    return ""
