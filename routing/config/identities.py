"""Tells an agent or a group from another of the same name, from one revision to the next.

Each gets a random identity in the first revision that has it. It keeps that when it is renamed, and when a rollback
brings it back. One that is added under the name of a deleted one gets another.
"""

import secrets
from collections.abc import Mapping

from routing.models import ConfigRevision

SECTIONS = ("agents", "groups")

# By section, and then by name.
Identities = dict[str, dict[str, str]]
# By section, and then by primary key.
Names = Mapping[str, Mapping[int, str]]


def newest() -> Identities:
    return ConfigRevision.objects.values_list("identities", flat=True).first() or {}


def after_change(old_names: Names, new_names: Names, restored: ConfigRevision | None = None) -> Identities:
    """Work out the identities for the next revision. `restored` is the one that the change went back to."""
    previous = newest()
    identities: Identities = {}
    for section in SECTIONS:
        identities[section] = {}
        for pk, name in new_names[section].items():
            identity = None
            if restored:
                identity = restored.identities.get(section, {}).get(name)
            if not identity and pk in old_names[section]:
                identity = previous.get(section, {}).get(old_names[section][pk])
            identities[section][name] = identity or secrets.token_hex(8)
    return identities


def names_at(revision: ConfigRevision, section: str) -> dict[str, str]:
    """Map today's name of each agent, or each group, that `revision` had to the name that it had there."""
    name_then = {identity: name for name, identity in revision.identities.get(section, {}).items()}
    names = {}
    for name, identity in newest().get(section, {}).items():
        if identity in name_then:
            names[name] = name_then[identity]
    return names
