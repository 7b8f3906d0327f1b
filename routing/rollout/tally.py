"""A tally counts one version's conversations. The turns of one conversation go together, so each counts once."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple


class Sample(NamedTuple):
    """This is an observation, with what the user made of it."""

    lot: Hashable
    is_candidate: bool
    failed: bool
    is_fallback: bool = False
    thumb_down: bool = False
    handed_over: bool = False
    # None if the user has answered no question about a call.
    declined: bool | None = None
    ms: float = 0
    cost: float | None = 0


class Proportion(NamedTuple):
    hits: int
    total: int

    @classmethod
    def of(cls, flags: Iterable[bool]) -> "Proportion":
        listed = list(flags)
        return cls(sum(listed), len(listed))

    @property
    def value(self) -> float:
        return self.hits / self.total if self.total else 0


@dataclass(frozen=True)
class Tally:
    # The conversations that were drawn for this version.
    conversations: Sequence[Sequence[Sample]]
    # Whether its first attempt in a conversation failed. Only this counts fallbacks: the current version gets just
    # a few turns of those conversations, so by any other measure it would look better there than it is.
    first_failures: Proportion

    @classmethod
    def of(cls, samples: Iterable[Sample], *, is_candidate: bool) -> "Tally":
        """Count one version's samples, which come oldest first."""
        conversations = defaultdict(list)
        first_failed: dict[Hashable, bool] = {}
        for sample in samples:
            if sample.is_candidate == is_candidate:
                first_failed.setdefault(sample.lot, sample.failed)
                if not sample.is_fallback:
                    conversations[sample.lot].append(sample)
        return cls(list(conversations.values()), Proportion.of(first_failed.values()))

    @property
    def failures(self) -> Proportion:
        return Proportion.of(any(each.failed for each in turns) for turns in self.conversations)

    @property
    def repeated_failures(self) -> Proportion:
        """Count those with two failures or more, which tell more than one does when conversations are long."""
        return Proportion.of(sum(each.failed for each in turns) > 1 for turns in self.conversations)

    @property
    def thumbs_down(self) -> Proportion:
        """Count among all conversations, and not the rated ones, since many people never give a thumbs-up."""
        return Proportion.of(any(each.thumb_down for each in turns) for turns in self.conversations)

    @property
    def hand_overs(self) -> Proportion:
        return Proportion.of(any(each.handed_over for each in turns) for turns in self.conversations)

    @property
    def declined(self) -> Proportion:
        """Count among the conversations in which the user said yes or no to a call."""
        answers = [[each.declined for each in turns if each.declined is not None] for turns in self.conversations]
        return Proportion.of(any(each) for each in answers if each)

    @property
    def latencies(self) -> list[float]:
        """Return the mean time of an answer in each conversation, in ms."""
        times = [[each.ms for each in turns if not each.failed] for turns in self.conversations]
        return [fmean(each) for each in times if each]

    @property
    def costs(self) -> list[float]:
        """Return the mean cost of an answer in each conversation, where that is known."""
        costs = []
        for turns in self.conversations:
            known = [each.cost for each in turns if each.cost is not None and not each.failed]
            if known:
                costs.append(fmean(known))
        return costs
