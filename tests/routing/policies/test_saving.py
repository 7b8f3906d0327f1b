import json
import uuid
from io import StringIO

import pytest
from django.contrib.auth.models import Permission
from django.core.management import CommandError, call_command

from agents.tools.catalogue import stored_catalogue
from routing.config.policy_findings import stored_problems
from routing.models import Policy, ToolCall

ADD = "/admin/routing/policy/add/"
RULE = {"name": "large", "tool": "pay", "when": "args.amount > 100", "effect": "approve"}
DOUBTFUL = RULE | {"when": '"auditors" in caller.groups'}
BROKEN = RULE | {"when": 'args.amount > 100 && agent == "order"'}


@pytest.fixture
def calls(db):
    for args in ({"amount": 150, "to": "MARKER"}, {"amount": 5}, None):
        ToolCall.objects.create(
            id=uuid.uuid4(), tool="pay", args=args, verdict="allowed", caller="shop", owner="key:9:"
        )


def test_the_admin_refuses_a_broken_rule(admin_client):
    assert "no agent named" in admin_client.post(ADD, BROKEN).text
    assert not Policy.objects.exists()


def test_the_admin_saves_a_rule_for_a_key_to_come_and_says_so(admin_client):
    page = admin_client.post(ADD, RULE | {"when": 'caller.name == "shop"'}, follow=True)
    assert "no key or user is named" in page.text
    assert Policy.objects.exists()


def test_trying_a_rule_shows_recent_calls_and_saves_nothing(admin_client, calls):
    page = admin_client.post(ADD, RULE | {"_preview": "1"}).text
    assert "matches 1 of 2 recent calls" in page
    assert "MARKER" in page
    assert not Policy.objects.exists()


@pytest.mark.parametrize(("when", "shown"), [("args.amount > 100", "trying it takes"), ("", "matches 3 of 3")])
def test_trying_a_rule_tells_nothing_of_arguments_to_those_who_may_not_read_text(
    client, django_user_model, calls, when, shown
):
    user = django_user_model.objects.create(username="clerk", is_staff=True)
    user.user_permissions.set(Permission.objects.filter(codename="add_policy"))
    client.force_login(user)
    page = client.post(ADD, RULE | {"when": when, "_preview": "1"}).text
    assert shown in page
    assert "MARKER" not in page


def test_a_stored_rule_whose_approvers_have_gone_is_flagged(db):
    Policy.objects.create(**RULE | {"effect": "approve", "approvers": ["finance"]})
    ((name, finding),) = stored_problems(stored_catalogue())
    assert (name, "finance" in finding.message) == ("large", True)


@pytest.mark.parametrize("change", [{"when": "args.amount"}, {"when": "args.amount >"}, {"tool": "gone"}])
def test_a_stored_rule_that_is_broken_is_flagged(admin_client, change):
    policy = Policy.objects.create(**RULE | change)
    assert [name for name, _ in stored_problems(stored_catalogue())] == ["large"]
    assert 'id="findings"' in admin_client.get(f"/admin/routing/policy/{policy.pk}/change/").text


def test_apply_warns_of_a_doubtful_rule_and_refuses_it_only_with_strict(transactional_db, tmp_path):
    path = tmp_path / "hub.yaml"
    path.write_text(json.dumps({"policies": [DOUBTFUL]}))
    with pytest.raises(CommandError, match=r"policies\[0\].when.*auditors"):
        call_command("apply", path, "--strict")
    assert not Policy.objects.exists()
    notes = StringIO()
    call_command("apply", path, stdout=StringIO(), stderr=notes)
    assert "Warning: policies[0].when" in notes.getvalue()
    assert Policy.objects.exists()
