import re
import warnings

from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from agents.support.timed_patterns import compile_timed

PIECES = [*"ab-|*+?(){}[]^,1e<:.", r"\d", r"\[", "{1,2}", "{e<1}", "[[:alpha:]]", "[a-c]", "(?i)"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), st.text("abA1{}[]:e<", max_size=6))
@example("a{e<1}", "a{e<1}")
@example("[[:alpha:]]", "a]")
def test_a_pattern_means_what_it_means_to_python(pattern, text):
    with warnings.catch_warnings(action="ignore"):
        try:
            expected = re.fullmatch(pattern, text)
        except re.error:
            assume(False)
    assert bool(compile_timed(pattern).fullmatch(text)) == bool(expected)
