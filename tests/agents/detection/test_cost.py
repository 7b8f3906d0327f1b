import time

import pytest

from agents.detection import scrub
from benchmarks.masking import HOSTILE


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_text_does_not_take_quadratic_time(name):
    opening, piece = HOSTILE[name]
    text = opening + piece * (200_000 // len(piece))
    started = time.process_time()
    scrub(text)
    assert time.process_time() - started < 3  # the slowest takes a tenth of this
