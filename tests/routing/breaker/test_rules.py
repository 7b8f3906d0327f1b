from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from agents.config.spec import BreakerSpec
from routing.breaker import rules
from routing.breaker.rules import BreakerState, CallResult, RecentResults
from routing.models.states import BreakerStatus

SPEC = BreakerSpec()


def after(results, spec=SPEC):
    """The state after calls that failed (x) or succeeded (.)."""
    state, counts = BreakerState(), RecentResults()
    for result in results:
        proposed, counts = rules.settle(state, counts, spec, 0, 0, CallResult(result == "x"))
        state = proposed or state
    return state


def test_it_opens_on_the_fifth_failure_in_a_row():
    assert after("xxxx").status is BreakerStatus.CLOSED
    assert after("xxxx.xxxx").status is BreakerStatus.CLOSED
    assert (after("xxxxx").status, after("xxxxx").until) == (BreakerStatus.OPEN, 30)


def test_it_opens_on_half_of_at_least_ten_calls():
    assert after("x.x.x.x.x").status is BreakerStatus.CLOSED
    assert after(".x.x.x.x.x").status is BreakerStatus.OPEN
    assert after(".x.x.x.x.x").reason == "5 of the last 10 calls failed"


def test_only_the_last_twenty_calls_count():
    assert after("." * 100 + "x." * 9).status is BreakerStatus.CLOSED
    assert after("." * 100 + "x." * 9 + "x").status is BreakerStatus.OPEN


def test_a_higher_threshold_is_not_undercut_by_the_failure_rate():
    assert after("x" * 29, BreakerSpec(failures=30)).status is BreakerStatus.CLOSED


def test_each_failed_probe_doubles_the_wait_up_to_300_seconds():
    state, waits = after("xxxxx"), []
    for _ in range(5):
        now = state.until
        state = rules.probe(state, now, lease=10)
        state, _ = rules.settle(state, RecentResults(), SPEC, now, state.generation, CallResult(failed=True))
        waits.append(state.until - now)
    assert waits == [60, 120, 240, 300, 300]


def test_retry_after_may_ask_for_more_than_the_cap():
    assert rules.trip(BreakerState(), SPEC, 0, "", retry_after=900).until == 900


class RandomEvents(RuleBasedStateMachine):
    """Calls start and end in any order, while time passes and staff interfere."""

    LEASE = 20

    def __init__(self):
        super().__init__()
        self.state, self.counts, self.now = BreakerState(), RecentResults(), 0.0
        self.in_flight = []
        self.seen = []  # the results that count since it last closed
        self.probe_deadline = 0

    def move(self, state):
        assert state.generation == self.state.generation + 1
        self.state, self.seen = state, []

    @rule(seconds=st.sampled_from([1, 19, 30, 301]))
    def wait(self, seconds):
        self.now += seconds

    @rule(count=st.integers(1, 8))
    def start_calls(self, count):
        before, admitted = self.state, 0
        for _ in range(count):
            if probing := rules.probe(self.state, self.now, self.LEASE):
                assert self.state.status is BreakerStatus.OPEN or self.now >= self.probe_deadline
                self.probe_deadline = self.now + self.LEASE
                self.move(probing)
            if probing or self.state.status is BreakerStatus.CLOSED:
                self.in_flight.append(self.state.generation)
                admitted += 1
        due = before.status is not BreakerStatus.FORCED_OPEN and self.now >= before.until
        assert admitted == (count if before.status is BreakerStatus.CLOSED else int(due))

    @precondition(lambda self: self.in_flight)
    @rule(picks=st.lists(st.tuples(st.integers(-9, 9), st.sampled_from([True, True, False, None])), max_size=8))
    def end_calls(self, picks):
        for pick, failed in picks[: len(self.in_flight)]:
            self.end_call(self.in_flight.pop(pick % len(self.in_flight)), failed)

    def end_call(self, generation, failed):
        before, counts = self.state, self.counts
        proposed, self.counts = rules.settle(before, counts, SPEC, self.now, generation, CallResult(failed))
        if generation != before.generation:
            assert (proposed, self.counts) == (None, counts)
        elif before.status is BreakerStatus.HALF_OPEN:
            assert proposed.status is (BreakerStatus.CLOSED if failed is False else BreakerStatus.OPEN)
            assert (proposed.until > self.now) == bool(failed)
        else:
            self.seen += [] if failed is None else [failed]
            last = self.seen[-20:]
            bad = self.seen[-5:] == [True] * 5 or (len(last) >= 10 and sum(last) >= len(last) / 2)
            assert bool(proposed) == bool(bad and failed)
        if proposed:
            self.move(proposed)

    @rule(action=st.sampled_from([rules.force_open, rules.close, rules.close]))
    def staff_interfere(self, action):
        self.move(action(self.state, "staff"))

    @invariant()
    def only_the_probe_can_count_unless_closed(self):
        allowed = {BreakerStatus.CLOSED: len(self.in_flight), BreakerStatus.HALF_OPEN: 1}.get(self.state.status, 0)
        assert self.in_flight.count(self.state.generation) <= allowed

    @invariant()
    def it_never_waits_longer_than_the_cap(self):
        assert self.state.until <= self.now + 300


TestRandomEvents = RandomEvents.TestCase
TestRandomEvents.settings = settings(max_examples=120, stateful_step_count=40)
