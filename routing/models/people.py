"""What the hub knows of users and groups, beyond Django's own tables."""

from django.contrib.auth.models import Group, User
from django.db import models

# Its allowance is for people who are in no other group with one. Nobody needs to be its member.
EVERYONE = "everyone"
OPERATORS = "operators"
VISITORS = "visitors"
WITHOUT_MEMBERS = (EVERYONE, VISITORS)


class GroupRole(models.Model):
    group = models.OneToOneField(Group, models.CASCADE, related_name="role")
    oidc_group = models.CharField(
        "identity provider's group",
        max_length=200,
        blank=True,
        help_text="At each sign-in, people with this in their token join the group, and others leave it.",
    )
    staff = models.BooleanField(default=False, help_text="Its members are staff for as long as they are members.")

    def __str__(self) -> str:
        return self.group.name


class Person(models.Model):
    user = models.OneToOneField(User, models.CASCADE, related_name="person")
    # Who they are at the identity provider. Empty for a local account.
    issuer = models.CharField(max_length=500, blank=True)
    subject = models.CharField(max_length=255, blank=True)
    # Their id in every application, at a provider whose subjects differ. Accounts that share one are twins.
    provider_id = models.CharField(max_length=520, blank=True, db_default="", default="", db_index=True)
    # Whether another account had that id first.
    is_twin = models.BooleanField(default=False, db_default=False)
    # Whether a token or a sign-in has shown which `provider_id` it has, if any.
    is_identified = models.BooleanField(default=False, db_default=False)
    verified_email = models.CharField(max_length=254, blank=True, db_index=True, help_text="In lower case.")
    # The `iat` of the newest token whose groups were followed.
    claims_issued = models.BigIntegerField(default=0, db_default=0, editable=False)
    staff_by_group = models.BooleanField(default=False, help_text="Whether they are staff only through a group.")
    # See `routing.access.deactivation`.
    session_generation = models.PositiveIntegerField(default=0, db_default=0, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["issuer", "subject"], condition=~models.Q(subject=""), name="one_person_per_subject"
            ),
            models.UniqueConstraint(
                fields=["issuer", "provider_id"],
                condition=~models.Q(provider_id="") & models.Q(is_twin=False),
                name="one_person_per_provider_id",
            ),
        ]

    def __str__(self) -> str:
        return self.user.get_username()
