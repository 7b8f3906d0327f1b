import pytest
from django.contrib.auth.models import Group, User

from agents.support import database
from routing.access.accounts import current_access
from routing.access.allowances import login_access
from routing.access.keys import key_access
from routing.config import file, store
from routing.config.schema import Config, ConfigError
from routing.errors import Forbidden, NotFound
from routing.limits.errors import OverBudget, RateLimited
from routing.models import Allowance, ConfigRevision, Key, Person
from tests.support.hubs import DOOR, SERVICE, ask, llm, python

AGENTS = [python("it", "echo"), python("legal", "echo")]


def apply(*groups, prune=False):
    return SERVICE.apply(Config.parse({"agents": AGENTS, "groups": list(groups)}), prune=prune)


def member(name, *groups, **fields):
    user = User.objects.create_user(name, **fields)
    user.groups.set(Group.objects.filter(name__in=groups))
    return user


def test_all_is_explicit_and_people_with_no_allowance_get_everyones(db):
    apply(
        {"name": "wide", "agents": "all"},
        {"name": "none", "agents": []},
        {"name": "slow", "rate": "1/day"},
        {"name": "plain"},
        {"name": "everyone", "agents": ["it"]},
    )
    reach = {name: login_access(member(name, name)).agents for name in ("wide", "none", "slow", "plain", "alone")}
    assert reach == {"wide": None, "none": set(), "slow": set(), "plain": {"it"}, "alone": {"it"}}


def test_taking_the_last_agent_off_a_list_leaves_none(db):
    key = Key(name="app", agents=["it"])
    key.issue()
    key.agents = []
    key.save()
    assert key_access(key).agents == set()


def test_groups_are_exported_and_pruned_only_by_a_file_that_has_some(db, tmp_path):
    Group.objects.create(name="operators")
    finance = {"name": "Finance EU", "oidc_group": "Fin", "agents": ["it"], "tools": ["pay"], "daily_cost": 0}
    apply(finance, {"name": "visitors", "agents": ["it"]}, {"name": "everyone", "agents": []})
    (tmp_path / "hub.yaml").write_text(file.dump(store.load_config()))
    assert not SERVICE.apply(file.read(tmp_path / "hub.yaml"), prune=True).changes
    assert not SERVICE.apply(Config.parse({"agents": AGENTS}), prune=True).changes
    assert list(map(str, apply({"name": "new"}, prune=True).changes)) == [
        "remove groups: Finance EU",
        "add groups: new",
    ]
    assert {each.group.name: each.agents_in_words for each in Allowance.objects.all()} == {
        "everyone": "none",
        "visitors": "it",
    }


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ({"agents": ["legl"]}, 'groups[0].agents: no agent named "legl" (did you mean "legal"?)'),
        ({"agents": "it"}, "must be a list of agents"),
        ({"agents": ["all"]}, "write all without brackets"),
        ({"rate": "fast"}, "is not a rate"),
        ({"name": "everyone", "staff": True}, "has no members of its own"),
    ],
)
def test_a_wrong_group_is_refused_with_its_cause(db, group, message):
    with pytest.raises(ConfigError) as raised:
        apply({"name": "g"} | group)
    assert message in str(raised.value)


def test_a_group_makes_staff_only_while_they_are_in_it_and_unmakes_nobody_else(db):
    apply({"name": "admins", "staff": True})
    by_group, by_hand = member("a", "admins"), member("b", "admins", is_staff=True)
    assert set(User.objects.filter(is_staff=True)) == {by_group, by_hand}
    apply({"name": "other"}, prune=True)
    assert set(User.objects.filter(is_staff=True)) == {by_hand}


@pytest.fixture
async def front_end(start_hub, upstream):
    groups = [
        {"name": "helpdesk", "agents": ["it", "paid"], "tools": ["pay"], "rate": "3/day", "daily_cost": 0.003},
        {"name": "everyone", "agents": ["legal"]},
    ]
    policies = [{"name": "helpdesk-only", "tool": "pay", "when": "!('helpdesk' in caller.groups)", "effect": "deny"}]
    hub = await start_hub(*AGENTS, llm("paid"), groups=groups, policies=policies)

    def people():
        member("local", "helpdesk", email="unverified@example.com")
        member("gone", is_active=False)
        member("twin@example.com")
        for name, email in (("sso", "sso@example.com"), ("sso2", "twin@example.com")):
            Person.objects.create(user=member(name, "helpdesk"), issuer="idp", subject=name, verified_email=email)
        return Key(name="front", delegate=True, match_users=True, tools=["pay"]).issue()

    return hub, await hub.authenticate(await database.run(people))


@pytest.mark.parametrize(
    ("user", "reaches", "barred"),
    [
        ("local", "it", "legal"),
        ("SSO@example.com", "it", "legal"),
        *((stranger, "legal", "it") for stranger in ("LOCAL", "unverified@example.com", "sso", "nobody")),
    ],
)
async def test_a_matched_end_user_gets_their_own_agents_and_a_stranger_everyones(front_end, user, reaches, barred):
    hub, key = front_end
    assert (await ask(hub, agent=reaches, by=key.on_behalf_of(user))).outcome == "answered"
    with pytest.raises((Forbidden, NotFound)):
        await ask(hub, agent=barred, by=key.on_behalf_of(user))


@pytest.mark.parametrize("user", ["gone", "twin@example.com"])
async def test_a_deactivated_or_ambiguous_match_is_refused(front_end, user):
    hub, key = front_end
    with pytest.raises(Forbidden):
        await ask(hub, agent="legal", by=key.on_behalf_of(user))
    assert await database.run(current_access, key.on_behalf_of(user).caller) is None


async def test_a_matched_person_has_one_rate_and_budget_on_every_door_and_policies_see_their_groups(front_end):
    hub, key = front_end

    async def login(name):
        return await database.run(lambda: login_access(User.objects.get(username=name)))

    await ask(hub, agent="paid", by=await login("local"))
    await ask(hub, agent="paid", by=key.on_behalf_of("local"))
    for access in (await login("local"), key.on_behalf_of("local")):
        with pytest.raises(OverBudget):
            await ask(hub, agent="it", by=access)

    call, _ = await hub.call_tool(key.on_behalf_of("sso@example.com"), "pay", {"amount": 1}, DOOR)
    assert (call.verdict, (await hub.call_tool(key, "pay", {"amount": 1}, DOOR))[0].verdict) == ("allowed", "denied")
    for _ in range(2):
        await ask(hub, agent="it", by=await login("sso"))
    with pytest.raises(RateLimited):
        await ask(hub, agent="it", by=key.on_behalf_of("sso@example.com"))


def test_a_rollback_takes_back_a_groups_allowance_and_leaves_its_members(db):
    apply()
    before = ConfigRevision.objects.first()
    apply({"name": "helpdesk", "agents": ["it"], "staff": True}, {"name": "unused"})
    user = member("teammate", "helpdesk")
    SERVICE.rollback(before)
    assert [group.name for group in user.groups.all()] == ["helpdesk"]
    assert (login_access(user).agents, User.objects.get().is_staff) == (None, False)
    assert not Group.objects.filter(name="unused").exists()


def test_a_rollback_past_a_rename_gives_keys_and_members_back_what_they_had(db):
    apply({"name": "helpdesk", "agents": ["it"]})
    before = ConfigRevision.objects.first()
    Key(name="app", agents=["it"]).issue()
    user = member("teammate", "helpdesk")
    SERVICE.change_agent("it", {"name": "support"})
    group = Group.objects.get(name="helpdesk")
    group.name = "service"
    SERVICE.save(group)
    SERVICE.rollback(before)
    assert (Key.objects.get().reach, login_access(user).agents) == ({"it"}, {"it"})
    assert login_access(user).caller.groups == {"helpdesk"}


@pytest.mark.parametrize("rule_was_deleted", [False, True])
def test_a_rollback_past_a_keys_rename_keeps_the_rule_that_names_it(db, rule_was_deleted):
    key = Key(name="bot")
    key.issue()
    policy = {"name": "no-bot", "tool": "pay", "when": 'caller.name == "bot"', "effect": "deny"}
    SERVICE.apply(Config.parse({"agents": AGENTS, "policies": [policy]}))
    before = ConfigRevision.objects.first()
    if rule_was_deleted:
        apply(prune=True)
    key.name = "helper"
    SERVICE.save(key)
    SERVICE.rollback(before)
    assert store.load_config().policies[0].when == 'caller.name == "helper"'


def test_a_rollback_that_only_undoes_a_rename_says_that_it_changed_something(db):
    apply()
    before = ConfigRevision.objects.first()
    SERVICE.change_agent("it", {"name": "support"})
    assert list(map(str, SERVICE.rollback(before).changes)) == ["rename agents: support to it"]
