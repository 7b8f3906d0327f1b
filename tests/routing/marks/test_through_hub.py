"""What came through the hub is told from what the client sent."""

import pytest

from agents.marks import Marks
from routing.marks import outside


@pytest.mark.parametrize("name", [outside.FILE, outside.PASTE, outside.CLIENT])
def test_a_tool_of_the_hubs_does_not_pass_for_the_client_by_its_name(name):
    assert outside.came_through_hub(Marks.from_source(name), own_names={name})
    assert not outside.came_through_hub(Marks.from_source(name), own_names={"search"})
