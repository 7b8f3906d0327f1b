"""Who decides a call and who sees it, through the pages and the API of a hub in this process."""

import json
from dataclasses import replace

import pytest
from asgiref.sync import sync_to_async
from django.contrib.auth.models import Group, Permission, User
from django.test import Client

from agents.models import McpServer
from agents.support import database
from agents.tools.catalogue import stored_tool
from routing.access.allowances import login_access
from routing.config import file, store
from routing.config.schema import Config, ConfigError
from routing.models import Approval, Person, Policy
from tests.routing.gate.conftest import CALLER, LARGE, call, stored_access
from tests.support.hubs import SERVICE, access, ask, configure

MARKER = "zebra-marker"
FINANCE = LARGE | {"approvers": ["finance"]}
HUGE = {"name": "huge", "tool": "pay", "when": "args.amount > 1000", "effect": "approve"}
AUDIT = {"approvers": ["audit"]}
EITHER = {"approvers": ["audit", "finance"]}
GROUPS = [{"name": "finance"}, {"name": "audit"}]
CAST = {
    "owner": (["finance", "audit"], {"is_staff": True, "is_superuser": True, "email": "Owner@Example.com"}),
    "root": ([], {"is_staff": True, "is_superuser": True}),
    "fiona": (["finance"], {}),
    "audrey": (["audit"], {}),
    "both": (["finance", "audit"], {}),
    "controller": (["finance"], {"is_staff": True}),
    "watcher": ([], {"is_staff": True}),
    "outsider": ([], {}),
}
KEYS = {
    "admin": access(90, admin=True, delegate=True),
    "textless": access(91, admin=True, read_text=False),
    "matched": replace(
        access(92, delegate=True), caller=replace(access(92).caller, user="fiona", groups=frozenset({"finance"}))
    ),
}


def add_people():
    for name, (groups, fields) in CAST.items():
        user = User.objects.create(username=name, **fields)
        user.groups.set(Group.objects.filter(name__in=groups))
        if user.is_staff:
            user.user_permissions.set(Permission.objects.filter(codename__in=["view_decision", "view_toolcall"]))
    Person.objects.create(user=User.objects.get(username="owner"), verified_email="boss@example.com")


async def login(name):
    return await database.run(lambda: login_access(User.objects.get(username=name)))


@pytest.fixture
async def hub(start_hub, monkeypatch):
    """A bearer token is the name of one of `KEYS`, or of the user whose access token it stands for."""
    hub = await start_hub(CALLER, groups=GROUPS, policies=[FINANCE])
    await database.run(add_people)

    async def running_hub():
        return hub

    async def identify(hub, headers, *, takes_turn_token):
        name = headers["authorization"].removeprefix("Bearer ")
        return KEYS.get(name) or await login(name)

    monkeypatch.setattr("hubsite.http.hub_bridge.running_hub", running_hub)
    monkeypatch.setattr("hubsite.api.base.identify", identify)
    return hub


async def waiting(hub, by=None, amount=500, **fields):
    await hub.services.config.refresh()
    record = await call(hub, "pay", {"amount": amount, "to": MARKER}, by=by or await login("owner"), **fields)
    return record.for_caller()["approvals"][0]


@sync_to_async
def browse(name, path, form=None):
    client = Client()
    client.force_login(User.objects.get(username=name))
    return client.post(path, form) if form else client.get(path)


@sync_to_async
def api(name, path, body=None):
    client = Client(headers={"Authorization": f"Bearer {name}"})
    if body is None:
        return client.get(f"/api/approvals{path}")
    return client.post(f"/api/approvals{path}", json.dumps(body), "application/json")


async def click(name, pk, verdict="approve"):
    return (await browse(name, f"/approvals/{pk}/", {"verdict": verdict})).status_code


async def deciders(pk):
    found = set()
    for name in [*CAST, *KEYS]:
        if (await api(name, f"/{pk}")).json().get("can_decide"):
            found.add(name)
    return found


async def test_only_an_approver_who_did_not_ask_decides_through_any_door(hub, paid):
    pk = await waiting(hub)
    for verdict in ("approve", "reject"):
        for name in ("owner", "root", "watcher", "audrey", "outsider"):
            assert await click(name, pk, verdict) == 403, name
            assert (await api(name, f"/{pk}/{verdict}", {})).status_code == 403, name
        for name in KEYS:
            assert (await api(name, f"/{pk}/{verdict}", {"user": "fiona"})).status_code == 403, name
    assert "You asked for it" in (await browse("owner", f"/approvals/{pk}/", {"verdict": "approve"})).text
    decided = (await api("fiona", f"/{pk}/approve", {})).json()
    assert (decided["decided_by"], decided["call_status"], paid) == ("fiona", "succeeded", [500])
    assert (await api("both", f"/{pk}/approve", {})).status_code == 409


@pytest.mark.parametrize(
    ("second", "added_later", "expected", "words"),
    [
        (AUDIT, False, {"both"}, "in audit who is also in finance"),
        (AUDIT, True, {"both"}, "in finance who is also in audit"),
        (EITHER, False, {"fiona", "both", "controller"}, "in finance"),
        (EITHER, True, {"fiona", "both", "controller"}, "in finance"),
        ({}, False, {"controller"}, "in finance who is also staff"),
        ({}, True, {"controller"}, "in finance who is also staff"),
        (AUDIT | {"tool": "*"}, False, {"both"}, "in finance who is also in audit"),
        (AUDIT | {"tool": "*"}, True, {"both"}, "in finance who is also in audit"),
    ],
)
async def test_the_decider_satisfies_every_matching_policy(hub, second, expected, words, added_later):
    pk = await waiting(hub, amount=5000) if added_later else None
    await configure(policies=[HUGE | second])
    pk = pk or await waiting(hub, amount=5000)
    assert await deciders(pk) == expected
    assert f"For someone {words} to decide" in (await browse("root", "/approvals/")).text
    assert await deciders(await waiting(hub, amount=500)) == {"fiona", "both", "controller"}


async def test_deleting_the_policy_does_not_free_a_waiting_call(hub, paid):
    pk = await waiting(hub)
    await database.run(Policy.objects.all().delete)
    assert await deciders(pk) == {"fiona", "both", "controller"}
    assert pk in (await browse("fiona", "/approvals/")).text
    assert (await click("fiona", pk), paid) == (302, [500])


async def test_a_policy_without_approvers_is_for_staff_and_admin_keys_even_if_they_asked(hub, paid):
    await configure(policies=[LARGE])
    pk = await waiting(hub)
    assert await deciders(pk) == {"owner", "root", "controller", "watcher", "admin", "textless"}
    await database.run(Approval.objects.update, askers=[])
    assert (await click("fiona", pk), await click("owner", pk), paid) == (403, 302, [500])


@pytest.mark.parametrize("end_user", ["owner", "OWNER", "owner@example.COM", "Boss@example.com"])
async def test_an_end_user_who_may_be_the_approver_is_the_asker(hub, end_user):
    pk = await waiting(hub, (await stored_access(delegate=True)).on_behalf_of(end_user))
    assert await click("owner", pk) == 403
    await database.run(User.objects.filter(username="owner").update, username="renamed", email="")
    await database.run(Person.objects.all().delete)
    assert (await click("renamed", pk), await click("fiona", pk)) == (403, 302)


async def test_membership_counts_at_the_moment_of_deciding(hub):
    pk = await waiting(hub)
    await database.run(User.groups.through.objects.filter(user__username="fiona").delete)
    await database.run(User.objects.filter(username="both").update, is_active=False)
    await database.run(lambda: Group.objects.get(name="finance").user_set.add(User.objects.get(username="audrey")))
    assert await deciders(pk) == {"audrey", "controller"}


async def test_a_deleted_group_lets_nobody_decide_and_the_card_says_so(hub):
    pk = await waiting(hub)
    await database.run(Group.objects.filter(name="finance").delete)
    assert await deciders(pk) == set()
    assert "no longer a group named finance" in (await browse("root", "/approvals/")).text
    assert await click("owner", pk, "withdraw") == 302


async def test_a_waiting_call_follows_a_renamed_group(hub):
    pk = await waiting(hub)
    await database.run(Group.objects.filter(name="finance").update, name="money")
    await configure(policies=[LARGE | {"approvers": ["money"]}])
    assert await deciders(pk) == {"fiona", "both", "controller"}


async def test_a_confirmation_goes_on_to_approvers_who_were_named_meanwhile(hub, paid):
    await configure(policies=[LARGE | {"effect": "confirm"}])
    pk = await waiting(hub, conversation="c")
    await configure(policies=[FINANCE])
    reply = await ask(hub, "yes", by=await login("owner"), conversation="c")
    assert "needs approval from someone in finance" in reply.for_caller()["response"]
    await database.run(Policy.objects.all().delete)
    assert (await deciders(pk), paid) == ({"fiona", "both", "controller"}, [])


async def test_an_approver_has_an_inbox_with_only_their_own_items(hub):
    await configure(policies=[FINANCE | {"when": "args.amount < 1000"}, HUGE | {"approvers": ["audit"]}])
    hers, others, settled = [await waiting(hub, amount=amount) for amount in (500, 5000, 6000)]
    await click("audrey", settled, "reject")
    for shown in (await browse("fiona", "/approvals/"), await api("fiona", "")):
        assert [pk in shown.text for pk in (hers, others, settled)] == [True, False, False]
    assert (await api("fiona", f"/{others}")).status_code == 404
    assert settled in (await browse("audrey", "/approvals/")).text
    chat = (await browse("fiona", "/")).text
    assert 'id="approvals-count">1<' in chat
    assert "/dashboard/" not in chat
    assert 'id="approvals-count">0<' in (await browse("root", "/admin/")).text
    assert "/approvals/" not in (await browse("outsider", "/")).text
    assert (await browse("outsider", "/approvals/")).status_code == 403


async def places_with_the_marker(pk):
    decision = (await api("admin", f"/{pk}")).json()["decision"]
    pages = ["/approvals/", "/dashboard/", f"/decisions/{decision}/", f"/admin/routing/toolcall/{pk}/change/"]
    found = set()
    for name in ("fiona", "audrey", "controller", "watcher"):
        for path in pages:
            if MARKER in (await browse(name, path)).text:
                found.add((name, path))
    for name in ("fiona", "audrey", "controller", "watcher", "textless"):
        if MARKER in (await api(name, "")).text + (await api(name, f"/{pk}")).text:
            found.add((name, "api"))
    return found


@pytest.mark.parametrize(
    ("policy", "people", "keys"),
    [(FINANCE, ["fiona", "controller"], []), (LARGE, ["controller", "watcher"], ["textless"])],
)
async def test_without_the_right_to_text_arguments_show_only_to_whoever_can_decide_or_did(hub, policy, people, keys):
    await configure(policies=[policy])
    pk = await waiting(hub)
    expected = {(name, "/approvals/") for name in people} | {(name, "api") for name in (*people, *keys)}
    assert await places_with_the_marker(pk) == expected
    assert "<blockquote>" not in (await browse("controller", "/approvals/")).text
    decided = (await api(people[0], f"/{pk}/approve", {})).json()
    assert (decided["args"]["to"], decided["result"], decided["reply"]) == (MARKER, None, "")
    assert await places_with_the_marker(pk) == {(people[0], "/approvals/"), (people[0], "api")}
    assert MARKER in (await browse("root", "/approvals/")).text
    assert MARKER in (await api("admin", f"/{pk}")).text


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"approvers": ["finanse"]}, r'policies\[0\].approvers: no group named "finanse" \(did you mean "finance"'),
        ({"approvers": ["finance"], "effect": "confirm"}, "only a policy with the effect approve"),
        ({"approvers": ["everyone"]}, "no members of its own"),
        ({"approvers": "finance"}, "approvers: must be a list"),
    ],
)
def test_approvers_that_cannot_work_are_refused(db, fields, problem):
    with pytest.raises(ConfigError, match=problem):
        SERVICE.apply(Config.parse({"groups": GROUPS, "policies": [LARGE | fields]}))


def test_approvers_are_exported_and_their_group_cannot_be_pruned(db):
    config = Config.parse({"groups": GROUPS, "policies": [FINANCE]})
    SERVICE.apply(config)
    assert not SERVICE.apply(config).changes
    assert "approvers:\n      - finance" in file.dump(store.load_config())
    with pytest.raises(ConfigError, match='no group named "finance"'):
        SERVICE.apply(Config.parse({"groups": [{"name": "audit"}], "policies": [FINANCE]}), prune=True)


def test_the_admin_edits_approvers(admin_client):
    Group.objects.create(name="finance")
    refused = admin_client.post("/admin/routing/policy/add/", FINANCE | {"effect": "deny"})
    assert "Only a policy with the effect approve" in refused.text
    admin_client.post("/admin/routing/policy/add/", FINANCE)
    policy = Policy.objects.get()
    assert policy.approvers == ["finance"]
    admin_client.post(f"/admin/routing/policy/{policy.pk}/change/", LARGE)
    assert Policy.objects.get().approvers == []


def test_one_tool_of_an_mcp_server_is_read_alone(db):
    listed = {"name": "write", "description": "", "schema": {"type": "object"}, "read_only": False, "open_world": False}
    McpServer.objects.create(name="files", command=["unused"], listing=[listed])
    assert stored_tool("files.write").side_effects
    assert stored_tool("files.read") is None


async def test_without_approvers_only_a_superuser_decides_their_own_call(hub, paid):
    await configure(policies=[LARGE])
    staffs, superusers = await waiting(hub, await login("watcher")), await waiting(hub, amount=600)
    assert await deciders(staffs) == {"owner", "root", "controller", "admin", "textless"}
    assert [await click("watcher", staffs), (await api("watcher", f"/{staffs}/approve", {})).status_code] == [403, 403]
    assert "someone else on the staff" in (await browse("watcher", "/approvals/")).text
    assert "only because you are a superuser" in (await browse("owner", "/approvals/")).text
    await click("owner", superusers)
    assert paid == [600]
    assert "Decided by whoever asked" in (await browse("root", "/approvals/")).text


async def test_staff_do_not_decide_a_call_that_they_made_through_a_front_end(hub):
    await configure(policies=[LARGE])
    pk = await waiting(hub, (await stored_access(delegate=True)).on_behalf_of("Watcher"))
    assert "watcher" not in await deciders(pk)
