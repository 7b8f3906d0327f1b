"""Keys for programs, and allowances for groups of people."""

import hashlib
import secrets
from collections.abc import Iterable
from typing import Any, ClassVar

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone

from agents import plugins
from agents.base import TASK
from agents.config.spec import check_name
from agents.models import Watched
from agents.support.text import unknown
from agents.validation import ConfigNames, check_grants
from routing.support.rate import Rate

KEY_PREFIX = "hub_"


def grantable_agents(configured: Iterable[str]) -> list[str]:
    return [*configured, *plugins.patterns(), TASK]


MAX_CONCURRENCY = 10**6
MAX_BUDGET = 1e9


class AccessLimits(Watched):
    """What keys and allowances have in common."""

    all_agents = models.BooleanField(default=True, db_default=True, help_text="Those added later too.")
    agents = models.JSONField(default=list, blank=True, help_text="`task` is the bare default model.")
    tools = models.JSONField(
        default=list, db_default=[], blank=True, help_text="To call directly. Agents have their own."
    )
    rate = models.CharField(
        max_length=32, blank=True, help_text="For each person, such as 60/minute. Empty: the default."
    )
    concurrency = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(1)], help_text="Requests at once. Empty: no limit."
    )
    daily_cost = models.FloatField(
        "daily budget (USD)", null=True, blank=True, help_text="Starts again at midnight UTC. Empty: no limit."
    )

    budget_fields: ClassVar[tuple[str, ...]]

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        """A list is never also "all", so taking its last name away leaves none."""
        self.all_agents = self.all_agents and not self.agents
        super().save(*args, **kwargs)

    @property
    def reach(self) -> frozenset[str] | None:
        """The agents that it allows. None is every agent."""
        if self.all_agents and not self.agents:
            return None
        return frozenset(self.agents)

    @property
    def has_budget(self) -> bool:
        return any(getattr(self, field) is not None for field in self.budget_fields)

    @property
    def agents_in_words(self) -> str:
        if self.reach is None:
            return "all"
        return ", ".join(self.agents) or "none"

    def clean(self) -> None:
        known, problems = ConfigNames.stored(), {}
        try:
            if self.rate:
                Rate.parse(self.rate)
        except ValueError as error:
            problems["rate"] = str(error)
        if self.concurrency and self.concurrency > MAX_CONCURRENCY:
            problems["concurrency"] = f"must be at most {MAX_CONCURRENCY:,}"
        for field in self.budget_fields:
            budget = getattr(self, field)
            if budget is not None and not 0 <= budget < MAX_BUDGET:
                problems[field] = "must be an amount of 0 or more"
        # A hub that has never been configured cannot tell yet which names it will have.
        if known.agents:
            names = grantable_agents(known.agents)
            if strangers := [name for name in self.agents if name not in names]:
                problems["agents"] = unknown("agent", strangers[0], names)
            for problem in check_grants(self.tools, known):
                problems["tools"] = problem
        if problems:
            raise ValidationError(problems)


def _validate_name(name: str) -> None:
    try:
        check_name(name)
    except ValueError as error:
        raise ValidationError(str(error)) from None


class Key(AccessLimits):
    """An API key. Only its hash is stored."""

    name = models.CharField(max_length=64, unique=True, validators=[_validate_name])
    digest = models.CharField(max_length=64, unique=True, editable=False)
    hint = models.CharField("begins with", max_length=12, editable=False)
    admin = models.BooleanField(default=False, help_text="May manage the hub, read the log and decide approvals.")
    delegate = models.BooleanField(default=False, help_text="May speak for end users, as a chat bot does.")
    match_users = models.BooleanField(
        default=False,
        db_default=False,
        help_text="Its end user is the hub's user of that name or e-mail, and gets no more than both allow.",
    )
    read_text = models.BooleanField(
        default=True, db_default=True, help_text="Off: an admin key reads the log without its messages and replies."
    )
    monthly_cost = models.FloatField(
        "monthly budget (USD)", null=True, blank=True, help_text="Starts again on the 1st, UTC. Empty: no limit."
    )
    created = models.DateTimeField(auto_now_add=True)
    expires = models.DateTimeField(null=True, blank=True)
    revoked = models.DateTimeField(null=True, blank=True, editable=False)

    budget_fields = ("daily_cost", "monthly_cost")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def digest_of(secret: str) -> str:
        """A key is 256 random bits, so a fast hash protects it as well as a slow one would."""
        return hashlib.sha256(secret.encode(errors="replace")).hexdigest()

    def issue(self) -> str:
        """Give this key a new secret, and return it. It can never be read again."""
        secret = KEY_PREFIX + secrets.token_urlsafe(32)
        self.digest = self.digest_of(secret)
        self.hint = secret[:10]
        self.save()
        return secret

    def clean(self) -> None:
        super().clean()
        if self.match_users and not self.delegate:
            raise ValidationError({"match_users": "is for a key that speaks for end users: make it a delegate too"})

    @property
    def state(self) -> str:
        if self.revoked:
            return "revoked"
        if self.expires and self.expires <= timezone.now():
            return "expired"
        return "active"


class KeyEvent(models.Model):
    """This records who created, rotated or revoked a key. The admin's own log can name only users."""

    key = models.ForeignKey(Key, models.CASCADE, related_name="events")
    at = models.DateTimeField(default=timezone.now)
    by = models.CharField(max_length=200)
    action = models.CharField(max_length=16)

    class Meta:
        ordering = ["id"]
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.action.capitalize()}."


class Allowance(AccessLimits):
    """What each member of a group is allowed. Someone in several gets the most generous of each limit."""

    group = models.OneToOneField(Group, models.CASCADE, related_name="allowance")
    team_monthly_cost = models.FloatField(
        "group's monthly budget (USD)",
        null=True,
        blank=True,
        help_text="For all members together, whatever their other groups. Starts again on the 1st, UTC.",
    )

    budget_fields = ("daily_cost", "team_monthly_cost")

    def __str__(self) -> str:
        return self.group.name
