"""An upgrade takes access from no user or key, and gives more only to superusers."""

import json
import sqlite3
import zlib
from contextlib import closing

import pytest

from tests.support.process import ROOT, HubProcess

pytestmark = pytest.mark.own_database

RELEASES = sorted((ROOT / "tests/released").glob("*.sql"), key=lambda path: int(path.stem))
WITH_EVERYONE = ROOT / "tests/released/3.sql"
DEFAULT_RATE = "77/minute"
NOTHING = [[], [], DEFAULT_RATE, None, None]
EVERYTHING = [None, [], DEFAULT_RATE, None, None]

ACCESS_NOW = """
import json
from django.contrib.auth.models import User
from routing.access.allowances import login_access
from routing.access.keys import key_access
from routing.models import Key
held = {f"key {key}": key_access(key) for key in Key.objects.all()}
held |= {user.username: login_access(user) for user in User.objects.all()}
print(json.dumps({
    name: [each.agents, each.tools, str(each.rate), each.concurrency, each.daily_cost] for name, each in held.items()
}, default=sorted))
"""
SIGN_IN = """
from routing.access.oidc.identity import Identity
from routing.access.oidc.people import user_at_sign_in
for subject in ("idle", "newcomer"):
    claims = {"iss": "idp", "sub": subject, "iat": 1, "groups": []}
    user_at_sign_in(Identity.at_sign_in(claims, {}))
"""


def opened(release, folder):
    hub = HubProcess(folder, DATABASE_URL="", HUB_SECRET_LOCAL="x", HUB_RATE_LIMIT=DEFAULT_RATE)
    hub.data.mkdir()
    with closing(sqlite3.connect(hub.data / "hub.sqlite3")) as connection:
        connection.executescript(release.read_text())
    return hub


@pytest.fixture
def hub(tmp_path):
    return opened(WITH_EVERYONE, tmp_path)


def rows(hub, sql, *parameters):
    with closing(sqlite3.connect(hub.data / "hub.sqlite3")) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(sql, parameters)]


def limits_of(row):
    """Until `all_agents` was a column, an empty list meant every agent."""
    agents = sorted(json.loads(row["agents"]))
    if not agents and row.get("all_agents", True):
        agents = None
    tools = sorted(json.loads(row.get("tools", "[]")))
    return [agents, tools, row["rate"] or DEFAULT_RATE, row["concurrency"], row["daily_cost"]]


def access_as_released(hub):
    """Read what each key and user has from the release's own tables, by the release's rules."""
    allowances = "select a.* from routing_allowance a join auth_group g on g.id = a.group_id"
    default = EVERYTHING
    if rows(hub, "select 1 from auth_group where name = 'everyone'"):
        found = rows(hub, f"{allowances} where g.name = 'everyone'")
        default = limits_of(found[0]) if found else NOTHING
    held = {f"key {key['name']}": limits_of(key) for key in rows(hub, "select * from routing_key")}
    for user in rows(hub, "select * from auth_user"):
        own = rows(hub, f"{allowances} join auth_user_groups m on m.group_id = g.id where m.user_id = ?", user["id"])
        (held[user["username"]],) = [limits_of(row) for row in own] or [default]
    return held


def access_now(hub):
    return json.loads(hub.run("shell", "--no-imports", "-c", ACCESS_NOW).stdout)


def upgrade(hub):
    """Migrate, and check that all is as it was, but that superusers reach every agent."""
    expected = access_as_released(hub)
    for user in rows(hub, "select username from auth_user where is_superuser"):
        expected[user["username"]] = [None, *expected[user["username"]][1:]]
    hub.run("migrate")
    assert access_now(hub) == expected
    return expected


def members(hub, group="upgraded-accounts"):
    joined = "auth_user u join auth_user_groups m on m.user_id = u.id join auth_group g on g.id = m.group_id"
    return {row["username"] for row in rows(hub, f"select username from {joined} where g.name = ?", group)}


def is_unset(hub):
    return not hub.query("select 1 from routing_allowance a join auth_group g on g.id = group_id and name = 'everyone'")


def add_user(hub, name, *, subject=None, is_active=True):
    columns = "username, password, is_superuser, is_staff, is_active, first_name, last_name, email, date_joined"
    hub.query(f"insert into auth_user ({columns}) values (?, '', 0, 0, ?, '', '', '', '2026-01-01')", name, is_active)
    if subject is not None:
        columns = "issuer, subject, verified_email, staff_by_group, user_id"
        person = f"insert into routing_person ({columns}) select 'idp', ?, '', 0, id from auth_user where username = ?"
        hub.query(person, subject, name)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nobody_in_a_released_hub_loses_access(release, tmp_path):
    hub = opened(release, tmp_path)
    assert len(upgrade(hub)) >= 8
    assert is_unset(hub)
    assert members(hub) == {"outsider"}


@pytest.mark.parametrize(
    ("with_provider", "joined"), [(False, set()), (True, {"teammate", "outsider", "employee", "away"})]
)
def test_local_accounts_join_the_new_group_only_if_its_allowance_would_shut_them_out(hub, with_provider, joined):
    hub.query("delete from routing_allowance where group_id != 2")
    if not with_provider:
        hub.query("update routing_person set issuer = '', subject = ''")
    add_user(hub, "away", is_active=False)
    upgrade(hub)
    assert (is_unset(hub), members(hub)) == (True, joined)
    assert bool(hub.query("select 1 from routing_allowance")) == with_provider


@pytest.mark.parametrize(
    "change",
    [
        "update routing_allowance set all_agents = 0, agents = '[\"echo\"]'",
        "update routing_allowance set all_agents = 0",
        "update routing_allowance set daily_cost = 0",
        "update routing_allowance set team_monthly_cost = 9",
        "update routing_allowance set rate = '1/day'",
        "update routing_allowance set tools = '[\"pay\"]'",
        "delete from routing_allowance",
    ],
)
def test_an_everyone_that_somebody_changed_gives_what_it_gave(hub, change):
    hub.query("delete from routing_allowance where group_id != 2")
    hub.query(f"{change} where group_id = 2")
    upgrade(hub)
    assert (is_unset(hub), members(hub)) == (False, set())


def test_a_group_that_has_the_new_groups_name_gains_nothing(hub):
    hub.query("update auth_group set name = 'upgraded-accounts' where name = 'support'")
    upgrade(hub)
    assert (members(hub), members(hub, "upgraded-accounts-2")) == ({"teammate"}, {"outsider"})


def test_sign_ins_pruning_and_rollback_keep_the_old_accounts_in_and_newcomers_out(hub):
    add_user(hub, "idle", subject="idle")
    expected = upgrade(hub) | {"newcomer": NOTHING}
    hub.run("shell", "--no-imports", "-c", SIGN_IN)
    assert access_now(hub) == expected

    handwritten = WITH_EVERYONE.with_suffix(".yaml").read_text().replace("  - name: everyone\n    agents: all\n", "")
    assert hub.run("diff", hub.write(handwritten)).stdout == "No changes.\n"
    assert hub.run("apply", hub.write(handwritten), "--prune").stdout == "No changes.\n"
    assert hub.run("rollback", "2").stdout == "No changes.\n"
    assert access_now(hub) == expected

    hub.run("rollback", "1")
    assert [access_now(hub)[name] for name in ("outsider", "idle", "newcomer")] == [EVERYTHING, EVERYTHING, NOTHING]


def test_an_old_export_differs_in_that_it_would_set_everyone(hub):
    hub.run("migrate")
    drift = hub.run("diff", WITH_EVERYONE.with_suffix(".yaml"), check=False)
    assert (drift.returncode, drift.stdout) == (1, 'update groups: everyone\n  agents: null -> "all"\n')


def test_an_old_revision_whose_everyone_had_no_allowance_still_gives_nothing(hub):
    ((content,),) = hub.query("select content from routing_configrevision where id = 1")
    closed = json.loads(zlib.decompress(content)) | {"groups": [{"name": "everyone"}]}
    hub.query("update routing_configrevision set content = ? where id = 1", zlib.compress(json.dumps(closed).encode()))
    hub.run("rollback", "1")
    assert access_now(hub)["outsider"] == NOTHING
