import uuid
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import Q
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from routing.journal import erasure, retention
from routing.journal.search import index
from routing.journal.search.query import DecisionQuery, any_case
from routing.models import Decision
from routing.support.terms import index_terms, query_terms


def log(message, **fields):
    fields = {"created": timezone.now(), "owner": "key:1:", "counted": True} | fields
    decision = Decision.objects.create(id=uuid.uuid4(), message=message, **fields)
    index.add([(decision, index.words_of(decision))])
    return decision


def search(text, **more):
    return [each.message for each in DecisionQuery(text, may_read_text=True, **more).page(10)]


@pytest.mark.parametrize(
    ("message", "query"),
    [
        ("How long is the warranty on my headphones?", "headphones WARRANTY"),
        ("Meine Überweisung fehlt", "überweisung"),
        ("Die Straße ist gesperrt", "STRASSE"),
        ("Où est ma commande ?", "ou command"),
        ("Где мой ЗАКАЗ?", "заказ где"),
        ("ΟΔΟΣ ΑΘΗΝΑΣ", "οδός"),
        ("我的订单在哪里", "订单"),
        ("注文はどこですか", "どこ 注文"),
        ("मेरा ऑर्डर कहाँ है", "ऑर्डर"),
        ("Order A-17 isn't here", 'a-17 "isn\'t"'),
        ("cats and dogs, not birds", "NOT birds* AND (cats:"),
    ],
)
def test_words_are_found_in_any_order_case_and_script(db, message, query):
    log(message)
    log("Something else, with a warranty")
    assert search(query) == [message]
    assert search(f"{query} absent") == []


@given(st.text(max_size=40))
def test_any_text_is_found_by_itself(text):
    indexed = index_terms(text)
    for term, is_prefix in query_terms(text).items():
        assert term in indexed or (is_prefix and any(each.startswith(term) for each in indexed))
        assert not set(term) & set("\"'\\ ")


def test_without_the_permission_only_ids_are_found(db):
    decision = log("a secret")
    assert DecisionQuery("secret").page(10) == []
    assert DecisionQuery(str(decision.pk)).page(10) == [decision]


def test_a_caller_matches_in_part_and_in_any_case(db):
    log("theirs", user="Zoë.Ångström")
    log("another's", user="zoe")
    assert search("", whole=any_case("user", "Ë.åNG")) == ["theirs"]
    assert search("", whole=any_case("user", "STR")) == ["theirs"]
    assert search("", whole=any_case("user", "%")) == []


def test_agent_and_outcome_must_hold_for_the_same_part(db):
    parts = [{"intent": "house", "outcome": "answered"}, {"intent": "writer", "outcome": "unavailable"}]
    decision = Decision.objects.create(id=uuid.uuid4(), created=timezone.now(), message="both", parts=parts, **parts[0])
    stored = Decision.objects.get(pk=decision.pk)
    index.add([(stored, index.words_of(stored))])
    assert search("", part=Q(intent="writer", outcome="unavailable")) == ["both"]
    assert search("both", part=Q(outcome="unavailable")) == ["both"]
    assert search("", part=Q(intent="house", outcome="unavailable")) == []


def test_erased_and_pruned_words_leave_the_index(transactional_db):
    for number in range(30):
        log(f"stays {number}")
    log("zzerasedzz", owner="key:2:")
    log("qqprunedqq", created=timezone.now() - timedelta(days=9))
    list(retention.prune(timezone.now() - timedelta(days=1)))
    erasure.erase(["key:2:"])
    assert search("zzerasedzz") == search("qqprunedqq") == []
    assert search("stays 7") == ["stays 7"]
    if connection.vendor == "sqlite":
        blocks = connection.cursor().execute("select block from routing_wordindex_data").fetchall()
        stored = b"".join(block for (block,) in blocks)
        assert b"stays" in stored
        assert b"erased" not in stored
        assert b"pruned" not in stored
