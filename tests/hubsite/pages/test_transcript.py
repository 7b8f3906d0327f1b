import uuid

import pytest

from tests.support.upstream import say


@pytest.fixture(scope="module")
def owner(served):
    return served.sign_in("owner")


def test_the_api_and_the_page_have_each_call_and_keep_its_text_as_text(server, provider, owner):
    provider.script("poet", say("<b>Roses</b>"))
    conversation = uuid.uuid4().hex
    server.chat("<i>First</i> 4242 4242 4242 4242", agent="poet", conversation=conversation)
    decision = server.chat("Second", agent="poet", conversation=conversation)["decision"]

    found = server.get(f"/api/decisions/{decision}/transcript", "admin").json()
    (call,) = found["calls"]
    assert [each["content"] for each in call["messages"]] == [
        "<i>First</i> [card ending 4242]",
        "<b>Roses</b>",
        "Second",
    ]
    assert (call["agent"], call["model"], call["reply"]["content"]) == ("poet", "poet", "<b>Roses</b>")
    page = owner.get(f"{server.url}/decisions/{decision}/").text
    assert '&lt;i&gt;First&lt;/i&gt; <mark><span class="mark masked">masked</span> [card ending 4242]' in page
    assert "Try a change to poet" in page
    copied = [owner.get(f"{server.url}/decisions/{decision}/", params={"call": each}) for each in ("1", "2", "x")]
    assert (copied[0].json(), copied[1].status_code, copied[2].status_code) == (call, 404, 404)


def test_it_takes_the_right_to_read_text(server):
    word = uuid.uuid4().hex
    decision = server.chat(word, agent="poet")["decision"]
    statuses = [
        server.get(f"/api/decisions/{decision}/transcript", key).status_code for key in ("main", "textless", "")
    ]
    assert statuses == [403, 403, 401]
    assert server.get(f"/api/decisions/{uuid.uuid4()}/transcript", "admin").status_code == 404
    auditor, url = server.sign_in("auditor"), f"{server.url}/decisions/{decision}/"
    page = auditor.get(url).text
    assert (word in page, "Call 1" in page, auditor.get(f"{url}?call=1").status_code) == (False, False, 403)


@pytest.mark.parametrize(
    ("change", "absent", "words"),
    [
        ("transcript = '[]'", None, "called no model"),
        ("transcript = null", "not_recorded", "from before the hub kept transcripts"),
        ("transcript = null, message = ''", "unlogged", "was not logged"),
    ],
)
def test_a_decision_without_calls_says_why(server, owner, change, absent, words):
    word = uuid.uuid4().hex
    decision = server.chat(word, agent="echo")["decision"]
    server.query(f"update routing_decision set {change} where message = ?", word)
    assert server.get(f"/api/decisions/{decision}/transcript", "admin").json() == {"calls": [], "absent": absent}
    assert words in owner.get(f"{server.url}/decisions/{decision}/").text
