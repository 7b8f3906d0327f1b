"""Stored agents and providers. Their rules are in `agents.config.spec`, which the admin and hub.yaml share."""

from typing import Any

from django.db import models
from django.db.models.signals import pre_delete
from django.dispatch import receiver

from agents.base import FALLBACK
from agents.config.placeholders import DEFAULT_REMOTE_ID
from agents.config.spec import AgentSpec, BreakerSpec, CandidateSpec, McpServerSpec, Price, ProviderSpec
from agents.models.config_token import ConfigToken, Watched


class Provider(Watched):
    name = models.CharField(max_length=64, unique=True)
    base_url = models.CharField(
        "base URL",
        max_length=500,
        help_text="Without /chat/completions, /responses or /messages: http://127.0.0.1:11434/v1",
    )
    api = models.CharField(
        "API",
        max_length=16,
        blank=True,
        db_default="",
        choices=[
            ("chat", "Chat completions"),
            ("responses", "OpenAI's Responses"),
            ("messages", "Anthropic's Messages"),
        ],
        help_text="Empty: Responses at api.openai.com, Messages at api.anthropic.com, and chat completions elsewhere.",
    )
    api_key = models.CharField(
        "API key",
        max_length=200,
        blank=True,
        help_text="Not the key itself, but the environment variable that holds it: ${HUB_SECRET_NAME}",
    )
    headers = models.JSONField(default=dict, blank=True, help_text='Sent with every call: {"X-Team": "support"}')
    parameters = models.JSONField(
        default=dict,
        db_default={},
        blank=True,
        help_text='Added to every request. null is never sent: {"stream_options": null}',
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        """Save the provider. Candidates refer to it by name, so they are given a new one."""
        with ConfigToken.change():
            old = Provider.objects.filter(pk=self.pk).first()
            if old and old.name != self.name:
                for agent in old.candidates_using():
                    agent.candidate = {**(agent.candidate or {}), "provider": self.name}
                    agent.save(update_fields=["candidate"])
            super().save(*args, **kwargs)

    def candidates_using(self) -> list["AgentConfig"]:
        """Return the agents whose candidate names this provider."""
        agents = AgentConfig.objects.filter(candidate__isnull=False)
        return [agent for agent in agents if (agent.candidate or {}).get("provider") == self.name]

    def spec(self) -> ProviderSpec:
        return ProviderSpec.model_construct(**{field: getattr(self, field) for field in ProviderSpec.model_fields})


class McpServer(Watched):
    """Only hub.yaml writes these: nobody should be able to run a command from a web page."""

    # When one of these changes, people's accounts were connected to something else.
    IDENTITY = ("url", "auth", "client_id")

    name = models.CharField(max_length=32, unique=True)
    command = models.JSONField(default=list)
    env = models.JSONField(default=dict)
    url = models.CharField("URL", max_length=500, blank=True)
    headers = models.JSONField(default=dict)
    timeout = models.FloatField(default=30)
    trusted = models.JSONField(default=list, db_default=[])
    auth = models.CharField(max_length=16, blank=True, db_default="", default="")
    client_id = models.CharField("client ID", max_length=500, blank=True, db_default="", default="")
    client_secret = models.CharField(max_length=200, blank=True, db_default="", default="")
    scopes = models.JSONField(default=list, db_default=[])
    issuer = models.TextField(
        blank=True,
        db_default="",
        default="",
        help_text="The authorization server that its client ID was first used at.",
    )
    listing = models.JSONField(default=list, help_text="Its tools, as it last listed them.")
    trouble = models.TextField(blank=True, help_text="Why it could not be reached last time.")

    class Meta:
        ordering = ["name"]
        verbose_name = "MCP server"

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        """Save the server. If it has become another, remove what people had connected to the old one."""
        with ConfigToken.change():
            old = McpServer.objects.select_for_update().filter(pk=self.pk).first()
            if old and any(getattr(old, field) != getattr(self, field) for field in self.IDENTITY):
                old.account_records.all().delete()
                is_moved = self.auth and old.url != self.url
                McpServer.objects.filter(pk=self.pk).update(issuer="", listing=[] if is_moved else old.listing)
                self.refresh_from_db(fields=["issuer", "listing"])
            super().save(*args, **kwargs)

    def spec(self) -> McpServerSpec:
        values = {field: getattr(self, field) for field in McpServerSpec.model_fields}
        values["command"] = tuple(self.command)
        values["scopes"] = tuple(self.scopes)
        values["trusted"] = self.trusted if self.trusted == "all" else tuple(self.trusted)
        return McpServerSpec.model_construct(**values)


class AgentConfig(Watched):
    name = models.CharField(max_length=64, unique=True, help_text="How programs and the log refer to it.")
    kind = models.CharField(max_length=16)
    description = models.TextField(blank=True, help_text="What it is for. Users read this, and so does the router.")
    enabled = models.BooleanField(default=True, help_text="Off: its messages go to its stand-in, or else to fallback.")
    position = models.PositiveIntegerField(
        default=0, help_text="When two agents' keywords or patterns match, the lower position wins."
    )

    pattern = models.CharField(
        max_length=200,
        blank=True,
        help_text="A regular expression for other ids that it answers to, such as worker-[0-9]+.",
    )
    routed = models.BooleanField(default=True, help_text="Off: reached only by name or as a stand-in.")
    examples = models.JSONField(
        default=list, blank=True, help_text="Messages that it should get, one a line. Aim for 30 varied ones."
    )
    keywords = models.JSONField(
        default=list,
        blank=True,
        help_text="Whole words or phrases, one a line. A match overrules the examples, so use few.",
    )

    target = models.CharField(max_length=200, blank=True, help_text="Code that a plug-in has registered.")
    provider = models.ForeignKey(
        Provider, models.PROTECT, null=True, blank=True, related_name="+", help_text="Where its model runs."
    )
    model = models.CharField(max_length=200, blank=True, help_text="Empty: the HUB_AGENT_MODEL setting.")
    prompt = models.TextField(
        "system prompt", blank=True, help_text="What the model is told before every conversation."
    )
    parameters = models.JSONField(
        default=dict,
        db_default={},
        blank=True,
        help_text='Over the provider\'s, and under a caller\'s. null is never sent: {"reasoning_effort": "low"}',
    )
    max_steps = models.PositiveSmallIntegerField(
        default=20, db_default=20, blank=True, help_text="How often its model may be asked in one turn."
    )
    client_tools = models.BooleanField(
        "client's tools", default=True, db_default=True, help_text="Offer its model the tools that a client brings."
    )
    unmasked = models.JSONField(
        default=list,
        db_default=[],
        blank=True,
        help_text="The kinds of secret that its model is sent as they are, one a line, such as cards.",
    )
    candidate = models.JSONField(null=True, blank=True)

    price_input = models.FloatField(
        "input price", null=True, blank=True, help_text="USD for a million tokens, used when no cost is reported."
    )
    price_output = models.FloatField("output price", null=True, blank=True, help_text="0 and 0: it is free.")
    price_cached_input = models.FloatField(
        "cached input price",
        null=True,
        blank=True,
        help_text="For input that is read from the provider's cache. Empty: the input price.",
    )
    price_cache_write = models.FloatField(
        "cache write price", null=True, blank=True, help_text="For input that is written to it. Empty: the input price."
    )

    url = models.CharField("URL", max_length=500, blank=True, help_text="Such as http://127.0.0.1:9000/agent")
    remote_id = models.CharField(
        max_length=200,
        default=DEFAULT_REMOTE_ID,
        help_text="Added to the URL. It may use {id}, {conversation} and {user}. Without {conversation}, a server "
        "that keeps history by id would mix people's.",
    )
    headers = models.JSONField(
        default=dict, blank=True, help_text='{"Authorization": "Bearer ${HUB_SECRET_NAME}", "X-User": "{user}"}'
    )
    share_history = models.BooleanField(
        default=False, db_default=False, help_text="Also tell it what was said to other agents in the conversation."
    )
    trusted = models.BooleanField(
        default=False,
        db_default=False,
        help_text="Its replies hold nothing that an outsider wrote, so a model may act on them without asking.",
    )
    # What the agent's own card says. It is not configuration, so `apply` and `export` leave it alone.
    advert = models.JSONField(default=dict, editable=False)
    accepts = models.JSONField(
        default=list,
        db_default=[],
        blank=True,
        help_text="The types of file that it takes, one a line, such as image/* or application/pdf. Empty: text only, "
        "or what an A2A agent's card says.",
    )
    tools = models.JSONField(default=list, blank=True, help_text="It can call no others.")
    hands_over_to = models.JSONField(
        default=list, db_default=[], blank=True, help_text="The agents that it may pass a message to."
    )
    consults = models.JSONField(
        default=list,
        db_default=[],
        blank=True,
        help_text="The agents that it may put a question to. They can read, but not act.",
    )
    side_effects = models.BooleanField(
        null=True,
        blank=True,
        help_text="Yes: it changes things by itself, so quoted text never picks it and no stand-in repeats its work. "
        "No: it is safe to repeat. Unknown: a remote agent is not repeated after a timeout or a lost connection.",
    )
    log_text = models.BooleanField(
        default=True, db_default=True, help_text="Off: its messages and replies are never stored."
    )
    private = models.BooleanField(
        default=False,
        db_default=False,
        help_text="What is said to it is never shown to another agent or the router model, and is not learned from.",
    )
    stand_in = models.ForeignKey(
        "self",
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        verbose_name="stand-in",
        help_text="Who answers when this agent cannot.",
    )
    timeout = models.FloatField(default=60, help_text="Seconds of silence before an attempt fails.")
    breaker_failures = models.PositiveIntegerField(default=5, help_text="Failures in a row that open the breaker.")
    breaker_open_seconds = models.FloatField(
        default=30, help_text="How long it first stays open. Each failed probe doubles that."
    )

    class Meta:
        ordering = ["position", "pk"]
        verbose_name = "agent"

    def __str__(self) -> str:
        return self.name

    @classmethod
    def private_names(cls) -> set[str]:
        return set(cls.objects.filter(private=True).values_list("name", flat=True))

    def spec(self) -> AgentSpec:
        values = {field: getattr(self, field) for field in _PLAIN_FIELDS}
        values |= {field: tuple(getattr(self, field)) for field in _LIST_FIELDS}
        return AgentSpec.model_construct(
            **values,
            hands_over_to=self.hands_over_to if self.hands_over_to == "all" else tuple(self.hands_over_to),
            provider=self.provider.name if self.provider else "",
            stand_in=self.stand_in.name if self.stand_in else "",
            breaker=BreakerSpec.model_construct(failures=self.breaker_failures, open_seconds=self.breaker_open_seconds),
            price=self._price(),
            candidate=None if self.candidate is None else CandidateSpec.model_validate(self.candidate),
        )

    def _price(self) -> Price | None:
        values = {field: getattr(self, f"price_{field}") for field in Price.model_fields}
        if all(value is None for value in values.values()):
            return None
        return Price.model_construct(**values)

    @staticmethod
    def columns(spec: AgentSpec) -> dict[str, Any]:
        """The values to store for `spec`, less the two that refer to other rows."""
        return {
            **{field: getattr(spec, field) for field in _PLAIN_FIELDS},
            **{field: list(getattr(spec, field)) for field in _LIST_FIELDS},
            "hands_over_to": spec.hands_over_to if spec.hands_over_to == "all" else list(spec.hands_over_to),
            "candidate": spec.candidate and spec.candidate.model_dump(),
            "breaker_failures": spec.breaker.failures,
            "breaker_open_seconds": spec.breaker.open_seconds,
            **{f"price_{field}": getattr(spec.price, field, None) for field in Price.model_fields},
        }


_LIST_FIELDS = ("examples", "keywords", "accepts", "tools", "unmasked", "consults")
_NOT_PLAIN = {*_LIST_FIELDS, "hands_over_to", "provider", "stand_in", "breaker", "price", "candidate"}
_PLAIN_FIELDS = AgentSpec.model_fields.keys() - _NOT_PLAIN


@receiver(pre_delete, sender=AgentConfig)
def _keep_fallback(instance: AgentConfig, **kwargs: Any) -> None:
    if instance.name == FALLBACK:
        raise models.ProtectedError("The fallback agent cannot be removed.", {instance})


@receiver(pre_delete, sender=Provider)
def _keep_candidates_provider(instance: Provider, **kwargs: Any) -> None:
    agents = instance.candidates_using()
    if agents:
        message = f"The provider {instance} cannot be removed, because the candidate of {agents[0]} uses it."
        raise models.ProtectedError(message, set(agents))
