import uuid
from datetime import date

from django.forms.models import model_to_dict
from django.utils import timezone

from routing.models import Decision, Spend
from routing.models.inserts import insert
from routing.models.outcome import Outcome
from routing.models.records import DecisionPart

NOW = timezone.now()


def decision():
    parts = [DecisionPart(intent="a", reason="100% 'sure'")]
    return Decision(id=uuid.uuid4(), created=NOW, message="café %s", outcome=Outcome.FAILED, parts=parts, good=False)


def test_a_row_is_stored_as_django_would_store_it(db):
    insert([decision()])
    decision().save()
    inserted, saved = (model_to_dict(row, exclude=["id"]) for row in Decision.objects.all())
    assert inserted == saved
    assert Decision.objects.filter(router_call__isnull=True, comment="", created=NOW).count() == 2


def test_more_rows_than_one_statement_takes_are_all_stored_in_order(db):
    insert([Spend(account=f"key:{number}", day=date(2025, 1, 1), cost=number) for number in range(1000)])
    assert list(Spend.objects.order_by("pk").values_list("cost", flat=True)) == list(range(1000))


def test_spending_on_one_day_adds_up_in_one_row(db):
    for day, cost in ((1, 0.5), (1, 0.25), (2, 1)):
        Spend.add("key:1", date(2025, 1, day), cost)
    assert list(Spend.objects.order_by("day").values_list("cost", flat=True)) == [0.75, 1]
