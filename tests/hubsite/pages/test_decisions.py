import csv
import io
import re
import uuid

import pytest

from tests.support.upstream import error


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


def listed(server, owner, **filters):
    return re.findall(r'href="/decisions/([\w-]+)/"', owner.get(f"{server.url}/decisions/", params=filters).text)


def test_a_split_message_is_listed_filtered_and_exported_by_every_part(server, provider, owner):
    provider.script("alone", error(500))
    conversation = uuid.uuid4().hex
    reply = server.chat("Please echo my words back. Also leave me alone for now.", conversation=conversation)
    assert [part["outcome"] for part in reply["parts"]] == ["answered", "unavailable"]
    for filters in ({"agent": "alone"}, {"outcome": "unavailable"}, {"agent": "echo", "outcome": "answered"}):
        assert listed(server, owner, conversation=conversation, **filters) == [reply["decision"]]
    assert listed(server, owner, conversation=conversation, agent="echo", outcome="unavailable") == []
    for filters in ("intent=alone&outcome=unavailable", "agent=alone"):
        by_api = server.get(f"/api/decisions?conversation={conversation}&{filters}", "admin")
        assert len(by_api.json()["items"]) == 1
    exported = owner.get(f"{server.url}/decisions/", params={"conversation": conversation, "format": "csv"})
    [row] = csv.DictReader(io.StringIO(exported.content.decode("utf-8-sig")))
    assert (row["intent"], row["outcome"]) == ("echo + alone", "answered + unavailable")


def test_a_whole_conversation_is_one_end_users(server, owner):
    first, _ = (server.chat("echo", "sidecar", user=user, conversation="general")["decision"] for user in ("u1", "u2"))
    link = re.search(r'href="([^"]*)">Whole conversation', owner.get(f"{server.url}/decisions/{first}/").text)[1]
    page = owner.get(server.url + link.replace("&amp;", "&")).text
    assert re.findall(r'href="/decisions/([\w-]+)/"', page) == [first]


def test_a_period_can_be_any_range(server, owner):
    conversation = uuid.uuid4().hex
    made = [server.chat("echo", conversation=conversation)["decision"] for _ in range(3)]
    since, until = (server.get(f"/api/decisions/{each}", "admin").json()["created"] for each in made[1:])
    assert listed(server, owner, conversation=conversation, since=since, until=until) == [made[1]]
    assert listed(server, owner, conversation=conversation, until=until[:10]) == made[::-1]


def test_a_complaint_reaches_the_agents_page_the_filter_and_the_csv(server, owner):
    name = f"rated-{uuid.uuid4().hex[:6]}"
    server.post("/api/agents", {"name": name, "kind": "python", "target": "echo", "routed": False}, "admin")
    server.request("PATCH", f"/api/agents/{name}", {"timeout": 9}, "admin").raise_for_status()
    liked, disliked = (server.chat(message, agent=name)["decision"] for message in ("fine", "the question"))
    server.post(f"/api/decisions/{liked}/feedback", {"good": True}).raise_for_status()
    feedback = f"/api/decisions/{disliked}/feedback"
    assert server.post(feedback, {"good": False, "comment": "x" * 2001}).status_code == 400
    assert server.post(feedback, {"good": False, "comment": "not mine"}, "other").status_code == 404
    server.post(feedback, {"good": False, "comment": "=<b>Wrong</b>"}).raise_for_status()

    page = owner.get(f"{server.url}/dashboard/agents/{name}/").text
    hidden = server.sign_in("auditor").get(f"{server.url}/dashboard/agents/{name}/").text
    server.request("DELETE", f"/api/agents/{name}", key="admin").raise_for_status()
    for shown in ("=&lt;b&gt;Wrong", "echo: the question"):
        assert shown in page
        assert shown not in hidden
    assert "1 up, 1 down" in page
    assert ">timeout<" in page
    assert re.search(r"<span>\w{3} \d\d, \d\d:00</span>", page)  # a day's axis would otherwise run from 13:00 to 12:00
    assert page.count("<line ") == 8  # two revisions on four charts
    assert listed(server, owner, agent=name, thumb="down") == [disliked]
    exported = owner.get(f"{server.url}/decisions/", params={"agent": name, "format": "csv"})
    rows = csv.DictReader(io.StringIO(exported.content.decode("utf-8-sig")))
    assert [(row["thumb"], row["comment"]) for row in rows] == [("down", "'=<b>Wrong</b>"), ("up", "")]
