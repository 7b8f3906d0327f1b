import time

from agents.support.idle_timeout import IdleTimeout


def test_pauses_that_overlap_are_counted_once():
    clock = IdleTimeout(60)
    started = time.monotonic()
    with clock.paused(), clock.paused(), clock.paused():
        time.sleep(0.05)
    assert 0.05 <= clock.paused_seconds <= time.monotonic() - started
