import pytest

from routing.classify import llm_prompt

AGENTS = {"poet": None, "fallback": None}


def test_the_routers_answer_is_found_after_a_remark_with_braces():
    reply = 'The user wants {a rhyme}. {"agent": "poet", "confidence": 0.9}'
    assert llm_prompt.read(reply, AGENTS).agent == "poet"


def test_a_part_of_an_answer_that_was_cut_off_is_not_taken_for_the_answer():
    with pytest.raises(llm_prompt.MalformedAnswer):
        llm_prompt.read('{"parts": [{"agent": "poet", "text": "a rhyme"}, {"agent": "fall', AGENTS)
