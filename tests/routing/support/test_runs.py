import random
import re

import pytest

from routing.classify.words import LETTER
from routing.support.runs import SHORT_CHARS, find_runs

ALPHABET = "ab_1 ,\n\x00\x1c\u00e9\u0301\u0915\u093f\u0964\u4e2d\u3000\ud800\udc00\U0001f99c\U00020000\U0010ffff"


@pytest.mark.parametrize("run", [f"{LETTER}+", "[\u4e00-\u9fff]+", "z+"])
@pytest.mark.parametrize("seed", range(5))
def test_the_runs_of_a_long_text_are_those_that_the_pattern_finds(run, seed):
    text = "".join(random.Random(seed).choices(ALPHABET, k=2 * SHORT_CHARS))
    assert find_runs(re.compile(run), text) == re.findall(run, text)
