import uuid

import pytest
from django.utils import timezone

from routing.classify.examples import Example
from routing.doctor.encoder_fit import MAX_EXAMPLES, MAX_MESSAGES, find_poor_fit
from routing.models import Decision
from tests.support.hubs import python
from tests.support.links import follow_link, printed_link

pytestmark = pytest.mark.django_db

ENGLISH = "Where can I find my invoices?"
GERMAN = "Wo kann ich meine Rechnungen herunterladen?"


def log(count, message, **fields):
    fields = {"created": timezone.now(), "stage": "local"} | fields
    Decision.objects.bulk_create(Decision(id=uuid.uuid4(), message=message, **fields) for _ in range(count))


def test_a_fifth_of_the_messages_is_reported_with_its_share_and_no_text(encoder):
    log(40, ENGLISH)
    log(10, GERMAN)
    poor_fit = find_poor_fit(encoder, [])
    assert poor_fit.detail == (
        "The encoder is poor at reading 20% of recent messages (10 of 50 checked), so routing is less accurate."
    )
    assert "HUB_ENCODER=multilingual" in poor_fit.fix


@pytest.mark.parametrize(("english", "german"), [(0, 0), (0, 9), (41, 10)])
def test_a_few_messages_or_a_small_share_are_not_reported(encoder, english, german):
    log(english, ENGLISH)
    log(german, GERMAN)
    assert find_poor_fit(encoder, []) is None


@pytest.mark.parametrize("fields", [{"stage": "named"}, {"stage": ""}, {"follows": uuid.UUID(int=1)}])
def test_messages_that_were_not_routed_do_not_count(encoder, fields):
    log(20, GERMAN, **fields)
    assert find_poor_fit(encoder, []) is None


def test_messages_that_were_not_logged_do_not_thin_the_share(encoder):
    log(10, GERMAN)
    log(100, "")
    assert "100%" in find_poor_fit(encoder, []).detail


def test_only_the_newest_messages_count(encoder):
    log(MAX_MESSAGES, GERMAN)
    log(MAX_MESSAGES, ENGLISH)
    assert find_poor_fit(encoder, []) is None


def test_only_the_start_of_a_message_is_read(encoder):
    log(20, f"{ENGLISH} " * 10 + f"{GERMAN} " * 100)
    assert find_poor_fit(encoder, []) is None


def test_the_sample_of_examples_reaches_the_last_agent(encoder):
    examples = [Example(ENGLISH, "billing")] * 3 * MAX_EXAMPLES + [Example(GERMAN, "rechnung")] * MAX_EXAMPLES
    assert "25% of the agents' examples" in find_poor_fit(encoder, examples).detail


def test_the_dashboard_says_so_once_the_traffic_reads_badly(fresh, encoder):
    fresh.env["HUB_ENCODER"] = encoder.name
    fresh.start("--init", fresh.write({"agents": [python("echo", examples=[ENGLISH])]}))
    browser = follow_link(printed_link(fresh))
    assert "HUB_ENCODER" not in browser.get(f"{fresh.url}/dashboard/").text

    fresh.keys = {"main": fresh.run("keys", "create", "main").stdout.strip()}
    for _ in range(10):
        fresh.chat(GERMAN)
    page = browser.get(f"{fresh.url}/dashboard/").text
    assert "100% of recent messages" in page
    assert "HUB_ENCODER=multilingual" in page
