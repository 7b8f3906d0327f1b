"""An `everyone` with no allowance comes to mean "unset". It meant "no agents", and a new hub's was `all`."""

import json
import zlib

from django.db import migrations

EVERYONE = "everyone"
UPGRADED = "upgraded-accounts"


def unset_everyone(apps, schema_editor):
    allowances = apps.get_model("routing", "Allowance").objects
    # A hub from before the group existed has none yet, and allowed every agent.
    everyone = apps.get_model("auth", "Group").objects.filter(name=EVERYONE).first()
    allowance = allowances.filter(group__name=EVERYONE).first()
    upgraded = None
    if everyone and not allowance:
        allowances.create(group=everyone, all_agents=False)
    elif not allowance or allows_everything(allowance):
        allowances.filter(group__name=EVERYONE).delete()
        upgraded = keep_access(apps)
    reword_revisions(apps, upgraded)


def allows_everything(allowance):
    limits = (allowance.concurrency, allowance.daily_cost, allowance.team_monthly_cost)
    has_limits = allowance.rate or any(limit is not None for limit in limits)
    return allowance.all_agents and not (allowance.agents or allowance.tools or has_limits)


def keep_access(apps):
    """Put the accounts that would lose every agent into a new group, and return its name."""
    allowances = apps.get_model("routing", "Allowance").objects
    groups = apps.get_model("auth", "Group").objects
    users = apps.get_model("auth", "User").objects
    covered = users.filter(groups__allowance__isnull=False)
    relying = users.filter(is_superuser=False).exclude(pk__in=covered.values("pk"))
    from_provider = apps.get_model("routing", "Person").objects.exclude(subject="").filter(user__in=relying)
    # The new group's own allowance ends the default, so if one account needs the group, all of them do.
    if not relying.exists() or not (allowances.exists() or from_provider.exists()):
        return None
    members = list(relying)
    name, number = UPGRADED, 1
    while groups.filter(name=name).exists():
        number += 1
        name = f"{UPGRADED}-{number}"
    group = groups.create(name=name)
    allowances.create(group=group, all_agents=True)
    memberships = users.model.groups.through
    memberships.objects.bulk_create(memberships(user=user, group=group) for user in members)
    return name


def reword_revisions(apps, upgraded):
    """Upgrade what each revision would restore, so that going back neither lets newcomers in nor shuts anyone out."""
    revisions = apps.get_model("routing", "ConfigRevision").objects
    for pk in list(revisions.filter(content__isnull=False).values_list("pk", flat=True)):
        config = json.loads(zlib.decompress(revisions.get(pk=pk).content))
        groups = config.get("groups", [])
        if {"name": EVERYONE} in groups:
            groups[groups.index({"name": EVERYONE})] = {"name": EVERYONE, "agents": []}
        elif {"name": EVERYONE, "agents": "all"} in groups:
            groups[groups.index({"name": EVERYONE, "agents": "all"})] = {"name": EVERYONE}
            if upgraded and all(group["name"] != upgraded for group in groups):
                groups.append({"name": upgraded, "agents": "all"})
        else:
            continue
        revisions.filter(pk=pk).update(content=zlib.compress(json.dumps(config).encode()))


class Migration(migrations.Migration):
    dependencies = [("routing", "0013_erasures")]

    operations = [migrations.RunPython(unset_everyone, migrations.RunPython.noop)]
