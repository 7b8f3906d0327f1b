"""Seeded traffic is judged by the function that the hub uses, whenever any count changes."""

import random
from types import SimpleNamespace

import pytest

from routing.rollout.judging import find_harm
from routing.rollout.tally import Proportion, Sample, Tally

SHARE = 0.1
RUNS = 200
MEASURES = ("failures", "repeated_failures", "first_failures", "thumbs_down")


def traffic(seed, failure_rates, thumb_rate, turns, share):
    """Yield the samples of 1,000 conversations, one after another. A candidate that fails falls back."""
    chance = random.Random(seed).random
    for lot in range(1000):
        is_candidate = chance() < share
        for _ in range(turns):
            failed = chance() < failure_rates[is_candidate]
            yield Sample(lot, is_candidate, failed, thumb_down=not failed and chance() < thumb_rate)
            if failed and is_candidate:
                yield Sample(lot, False, chance() < failure_rates[False], is_fallback=True)


class RunningTally:
    """It counts as `Tally` does, but a sample at a time, so that checking all along is quick."""

    def __init__(self):
        self.flags = {measure: {} for measure in MEASURES}
        self.counts = SimpleNamespace(**dict.fromkeys(MEASURES, Proportion(0, 0)))

    def add(self, sample):
        """Return whether any count has changed."""
        changed = sample.lot not in self.flags["first_failures"] and self._note("first_failures", sample, sample.failed)
        if not sample.is_fallback:
            has_failed_before = self.flags["failures"].get(sample.lot, False)
            changed |= self._note("repeated_failures", sample, sample.failed and has_failed_before)
            changed |= self._note("failures", sample, sample.failed)
            changed |= self._note("thumbs_down", sample, sample.thumb_down)
        return changed

    def _note(self, measure, sample, is_bad):
        was_bad = self.flags[measure].get(sample.lot)
        if was_bad or was_bad == is_bad:
            return False
        self.flags[measure][sample.lot] = is_bad
        hits, total = getattr(self.counts, measure)
        setattr(self.counts, measure, Proportion(hits + is_bad, total + (was_bad is None)))
        return True


def stopped_after(seed, *, current, candidate, thumbs=0.0, turns=1, share=SHARE, limit=None):
    """Return how many turns the candidate had taken when it was stopped, or None if it never was within `limit`."""
    tallies, taken = {True: RunningTally(), False: RunningTally()}, 0
    for sample in traffic(seed, {True: candidate, False: current}, thumbs, turns, share):
        taken += sample.is_candidate
        if limit and taken > limit:
            break
        if tallies[sample.is_candidate].add(sample) and find_harm(tallies[True].counts, tallies[False].counts):
            return taken
    return None


def part_stopped(runs=RUNS, **scenario):
    return sum(stopped_after(seed, **scenario) is not None for seed in range(runs)) / runs


def test_the_simulation_counts_as_the_hub_does():
    samples = list(traffic(0, {True: 0.3, False: 0.1}, 0.1, 3, 0.5))
    for is_candidate in (True, False):
        running, tally = RunningTally(), Tally.of(samples, is_candidate=is_candidate)
        for sample in samples:
            if sample.is_candidate == is_candidate:
                running.add(sample)
        assert vars(running.counts) == {measure: getattr(tally, measure) for measure in MEASURES}


@pytest.mark.parametrize(("rate", "turns"), [(0.02, 1), (0.1, 1), (0.3, 1), (0.05, 4)])
def test_an_equal_candidate_is_stopped_in_under_5_per_cent_of_runs(rate, turns):
    assert part_stopped(100, current=rate, candidate=rate, thumbs=rate, turns=turns) < 0.05


def test_fallbacks_do_not_count_against_an_equal_candidate_with_a_large_share():
    assert part_stopped(25, current=0.05, candidate=0.05, turns=8, share=0.9) < 0.05


@pytest.mark.parametrize("turns", [1, 3, 10])
def test_one_that_fails_30_against_2_per_cent_is_stopped_within_50_turns_in_95_per_cent_of_runs(turns):
    assert part_stopped(current=0.02, candidate=0.3, turns=turns, limit=50) >= 0.95
