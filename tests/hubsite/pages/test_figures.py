"""The pages of figures agree with each other, and leave nothing out."""

import re
import uuid
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group, User
from django.utils import timezone

from agents.models import AgentConfig
from routing.access.budgets import today
from routing.config.schema import Config
from routing.models import Allowance, Decision, Key, Spend
from routing.spend.budgets import key_state
from routing.stats.status import PERIODS, status, through_time
from tests.support.hubs import SERVICE, python


def words(response):
    return " ".join(re.sub("<[^>]+>", " ", response.text).split())


def add_echo(name):
    SERVICE.apply(Config.parse({"agents": [python(name, "echo")]}))


def add_decisions(number, days_ago, **fields):
    created = timezone.now() - timedelta(days=days_ago)
    Decision.objects.bulk_create(
        Decision(id=uuid.uuid4(), created=created, outcome="answered", total_ms=1, **fields) for _ in range(number)
    )


def test_spend_shows_every_budget_and_whom_it_has_stopped(admin_client):
    stopped, within = Key(name="stopped", daily_cost=2), Key(name="within", monthly_cost=10)
    for key in (stopped, within):
        SERVICE.issue_key(key)
        Spend.add(f"key:{key.pk}", today(), 2)
    group = Group.objects.create(name="finance")
    Allowance.objects.create(group=group, daily_cost=4, team_monthly_cost=4.5)
    member = User.objects.create(username="member")
    member.groups.add(group)
    for account in (f"group:{group.pk}", f"login:{member.pk}"):
        Spend.add(account, today(), 3.6)

    page = words(admin_client.get("/spend/"))
    assert re.findall(r"(\w+ \w+) (\$\S+ of \$\S+ (?:today|this month)) (\d+%(?:, stopped)?)", page) == [
        ("Key stopped", "$2.00 of $2.00 today", "100%, stopped"),
        ("Person member", "$3.60 of $4.00 today", "90%"),
        ("Group finance", "$3.60 of $4.50 this month", "80%"),
        ("Key within", "$2.00 of $10.00 this month", "20%"),
    ]
    assert (key_state(stopped), key_state(within)) == ("over budget", "active")


@pytest.mark.parametrize("moment", ["since", "until"])
def test_a_period_beside_from_or_to_is_refused(admin_client, moment):
    page = words(admin_client.get("/decisions/", {"hours": 1, moment: "2020-01-01"}))
    assert "Choose a period, or From and To, but not both" in page
    assert "No decision matches" not in page


@pytest.mark.parametrize(("days_ago", "is_poor"), [(2, True), (20, False)])
def test_mostly_thumbs_down_is_the_same_on_every_screen_and_in_every_period(admin_client, days_ago, is_poor):
    add_echo("echo")
    add_decisions(3, days_ago, agent="echo", good=False)
    add_decisions(1, 0, agent="echo", good=True)
    specs = [AgentConfig.objects.get(name="echo").spec()]
    said = {status(specs)["agents"][0]["poorly_rated"]}
    for period in PERIODS:
        said.add(through_time(specs, period)["agents"][0]["poorly_rated"])
        said.add("mostly thumbs-down" in admin_client.get(f"/dashboard/agents/echo/?period={period}").text)
    assert said == {is_poor}


def test_a_renamed_agents_page_leads_to_its_past_and_back(admin_client):
    add_echo("first")
    SERVICE.change_agent("first", {"name": "second"})
    SERVICE.change_agent("second", {"name": "third"})

    def links(name):
        return re.findall(r'href="/dashboard/agents/(\w+)/', admin_client.get(f"/dashboard/agents/{name}/").text)

    assert (links("third"), links("second"), links("first")) == (["second", "first"], ["third"], ["second"])
    SERVICE.delete(AgentConfig.objects.get(name="third"))
    add_echo("third")
    assert links("third") == []
