from agents.support.text import excerpt
from agents.tool_errors import ToolError


def test_an_excerpt_shows_that_it_was_cut_however_much_white_space_comes_first():
    assert excerpt("memo: rent" + " " * 6000 + "to: someone") == "memo: rent…"
    assert excerpt("memo: rent" + " " * 6000) == "memo: rent"


def test_a_tool_error_without_a_message_can_be_shown():
    assert str(ToolError()) == ""
