"""A selection decides, for one round, which verdicts are learned and which learned examples go."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import StrEnum

import numpy as np

from routing.classify.encoder import Encoder
from routing.classify.examples import Example, Source
from routing.classify.local import LocalModel, fit
from routing.classify.similarity import Vectors, similarities
from routing.classify.trainer import vectors_of
from routing.config.learned import as_examples
from routing.config.snapshot import Snapshot
from routing.learning.verdicts import contributors
from routing.models import LearnedExample

MAX_LEARNED = 2000
# What being outdated adds to an example's likeness to another, and so does being of an agent or owner who has them all.
OUTDATED = 0.3
CROWDING = 0.3
# A round fits a model for each of these in turn, until one is no worse. After one that is worse, it leaves out this
# many verdicts for each example that broke.
BLAMED = (3, 15, MAX_LEARNED, MAX_LEARNED)


class LeftOut(StrEnum):
    """This says why a verdict was not learned, in the words that staff see."""

    REPEAT = "already learned"
    DROPPED = "dropped before, by staff or a thumbs-down"
    OVER_SHARE = "over one contributor's share"
    DISPUTED = "from a contributor who is mostly contradicted"
    SURPLUS = "too like others, with the set full"
    WORSE = "worse for written examples or labels"


class Selection:
    """After `run`, `new` holds the verdicts to learn."""

    def __init__(
        self, snapshot: Snapshot, encoder: Encoder | None, live: Sequence[LearnedExample], new: Sequence[LearnedExample]
    ) -> None:
        self._snapshot = snapshot
        self._encoder = encoder
        self._written = [example for example in snapshot.examples if example.source is not Source.LEARNED]
        self.live = [row for row in live if row.agent in snapshot.agents]
        self.new = [row for row in new if row.agent in snapshot.agents]
        self._vectors: Vectors = None
        self.left_out: Counter[str] = Counter()

    def run(self, live_model: LocalModel | None, dropped: Collection[tuple[str, str]]) -> None:
        """Apply each rule in turn. `dropped` are the digests and agents of what staff have dropped."""
        self._leave_out(LeftOut.DROPPED, [row for row in self.new if (row.digest, row.agent) in dropped])
        self._leave_out(LeftOut.REPEAT, self._repeats())
        self._leave_out(LeftOut.OVER_SHARE, contributors.over_their_share(self.live, self.new))
        if not self.new:
            return
        texts = [example.text for example in self._written] + [row.text for row in (*self.live, *self.new)]
        self._vectors = vectors_of(texts, self._encoder)
        self._leave_out(LeftOut.DISPUTED, contributors.disputed(self.kept(), self._written, self._vectors))
        self._keep_no_worse_than(live_model)

    def kept(self) -> list[LearnedExample]:
        """Return the whole learned set. A new verdict on a message takes the place of the old one."""
        judged_again = {row.digest for row in self.new}
        return [row for row in self.live if row.digest not in judged_again] + self.new

    def _keep_no_worse_than(self, live_model: LocalModel | None) -> None:
        for count in BLAMED:
            rows = self.kept()
            surplus = set(_surplus(rows, self._snapshot.roster, self._vectors))
            broken = self._broken_by([row for row in rows if row not in surplus], live_model)
            if not broken:
                self._leave_out(LeftOut.SURPLUS, surplus)
                return
            self._leave_out(LeftOut.WORSE, _to_blame(broken, self.new, count, self._vectors))
        self._leave_out(LeftOut.WORSE, self.new)

    def _broken_by(self, rows: Sequence[LearnedExample], live_model: LocalModel | None) -> dict[Example, str]:
        if not (live_model and self.new and any(each.source >= Source.EXAMPLE for each in self._written)):
            return {}
        routed = [row for row in rows if self._snapshot.agents[row.agent].routed]
        examples = [*self._written, *as_examples(routed, self._snapshot.roster)]
        return _broken(fit(examples, self._encoder, self._vectors, with_first_stage=False), live_model)

    def _repeats(self) -> list[LearnedExample]:
        """Return the new verdicts that yield to another on the same message.

        A current one stands, then the commonest, then the newest, so a sample can overturn what was learned.
        """
        rows = [*self.live, *self.new]
        is_current = {row: row.roster == self._snapshot.roster for row in rows}
        votes = Counter((row.digest, row.agent, is_current[row]) for row in rows)

        def strength(row: LearnedExample) -> tuple[bool, int]:
            return is_current[row], votes[row.digest, row.agent, is_current[row]]

        standing: dict[str, LearnedExample] = {}
        for row in rows:
            best = standing.setdefault(row.digest, row)
            is_newer_rival = strength(row) == strength(best) and row.agent != best.agent
            if strength(row) > strength(best) or is_newer_rival:
                standing[row.digest] = row
        return [row for row in self.new if standing[row.digest] is not row]

    def _leave_out(self, reason: LeftOut, rows: Iterable[LearnedExample]) -> None:
        unwanted = set(rows)
        count = len(unwanted.intersection(self.new))
        if count:
            self.left_out[reason.value] += count
        self.new = [row for row in self.new if row not in unwanted]
        self.live = [row for row in self.live if row not in unwanted]


def _broken(candidate: LocalModel, live: LocalModel) -> dict[Example, str]:
    """Return the examples and labels that the candidate misroutes, and where to, unless it mends as many."""
    before, after = live.left_out_guesses(), candidate.left_out_guesses()
    broken = {}
    mended = 0
    for example, (top, was_sure) in before.items():
        if example.source < Source.EXAMPLE:
            continue
        new_top, _ = after[example]
        if top == example.agent and was_sure and new_top != example.agent:
            broken[example] = new_top
        elif top != example.agent and new_top == example.agent:
            mended += 1
    return broken if len(broken) > mended else {}


def _to_blame(
    broken: Mapping[Example, str], new: Sequence[LearnedExample], count: int, vectors: Vectors
) -> list[LearnedExample]:
    """Return the verdicts nearest each broken example: those for the agent that took it, or else for any other."""
    alike = similarities([each.text for each in broken], [row.text for row in new], vectors)
    blamed: list[LearnedExample] = []
    for (example, taker), row in zip(broken.items(), alike, strict=True):
        rivals = [new[at] for at in (-row).argsort() if new[at].agent != example.agent]
        takers = [rival for rival in rivals if rival.agent == taker]
        blamed += (takers or rivals)[:count]
    return blamed


def _surplus(rows: Sequence[LearnedExample], roster: str, vectors: Vectors) -> list[LearnedExample]:
    """Return the rows over the bound that are most like another of the same agent."""
    if len(rows) <= MAX_LEARNED:
        return []
    texts = [row.text for row in rows]
    agents = np.array([row.agent for row in rows])
    alike = similarities(texts, texts, vectors)
    alike[agents[:, None] != agents] = 0
    np.fill_diagonal(alike, 0)

    by_agent = Counter(row.agent for row in rows)
    by_owner = Counter(row.owner for row in rows)
    crowding = np.array([by_agent[row.agent] + by_owner[row.owner] for row in rows]) / len(rows)
    handicap = CROWDING * crowding + OUTDATED * np.array([row.roster != roster for row in rows])

    likeness = alike.max(axis=1)
    chosen = []
    for _ in range(len(rows) - MAX_LEARNED):
        worst = int(np.argmax(likeness + handicap))
        chosen.append(rows[worst])
        handicap[worst] = -np.inf
        # Whatever was most like it may now be the only one of its kind.
        affected = (alike[:, worst] > 0) & (alike[:, worst] >= likeness)
        alike[:, worst] = 0
        likeness[affected] = alike[affected].max(axis=1)
    return chosen
