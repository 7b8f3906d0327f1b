import csv
import io
import re
import uuid

import pytest


@pytest.fixture(scope="module")
def owner(served):
    return served.sign_in("owner")


def test_the_list_is_searched_and_paged_by_its_url(server, owner):
    word = uuid.uuid4().hex[:12]
    made = [server.chat(f"echo {word} {number}") for number in range(52)]
    first = owner.get(f"{server.url}/decisions/", params={"q": word.upper(), "outcome": "answered"}).text
    older = re.search(r'href="(\?[^"]*before[^"]*)">Older', first)[1].replace("&amp;", "&")
    listed = re.findall(r'href="/decisions/([\w-]+)/"', first + owner.get(f"{server.url}/decisions/{older}").text)
    assert listed == [each["decision"] for each in reversed(made)]
    assert made[3]["decision"] in owner.get(f"{server.url}/decisions/", params={"q": made[3]["trace_id"]}).text
    assert "Select a valid choice" in owner.get(f"{server.url}/decisions/?outcome=odd&before=x&q=%00").text


def test_exported_cells_stay_text_in_a_spreadsheet(server, owner):
    conversation = uuid.uuid4().hex
    messages = ["=1+1", " @SUM(A1)", "-2", 'plain, with "quotes"\nand é']
    for message in messages:
        server.chat(message, agent="parrot", conversation=conversation)
    exported = owner.get(f"{server.url}/decisions/", params={"conversation": conversation, "format": "csv"})
    rows = list(csv.DictReader(io.StringIO(exported.content.decode("utf-8-sig"))))[::-1]
    assert (
        [row["response"] for row in rows]
        == [row["message"] for row in rows]
        == ["'=1+1", "' @SUM(A1)", "'-2", messages[3]]
    )
