import uuid

from django.db import models
from django.utils import timezone

from agents.base import Caller
from routing.models.preface import Preface
from routing.models.records import ExchangePart, FileRecord
from routing.models.redaction import RecordsField, Redactable
from routing.models.states import CallStatus

_NAMESPACE = uuid.UUID("5b1f0c0e-7a57-4c1d-9b0e-3f6a2d8c41e7")


class Conversation(Redactable):
    id = models.UUIDField(primary_key=True)
    owner = models.CharField(max_length=250)
    # The id that its caller knows it by.
    name = models.CharField(max_length=200)
    title = models.CharField(max_length=200)
    updated = models.DateTimeField()

    safe_fields = ("id", "owner", "name", "updated")

    class Meta:
        indexes = [models.Index(fields=["owner", "-updated"])]
        ordering = ["-updated"]

    def __str__(self) -> str:
        return self.title

    def withhold_text(self) -> None:
        super().withhold_text()
        self.title = "Unlogged conversation"

    @staticmethod
    def pk_for(caller: Caller, name: str) -> uuid.UUID:
        """The key is made from the owner too, so no id that a caller chooses can reach another's conversation."""
        return Conversation.pk_of(caller.id, name)

    @staticmethod
    def pk_of(owner: str, name: str) -> uuid.UUID:
        return uuid.uuid5(_NAMESPACE, f"{owner}\x00{name}")


class Exchange(Redactable):
    """One message and its reply. It is the caller's record, as a `Decision` is the operator's."""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="exchanges")
    decision = models.UUIDField(unique=True)
    created = models.DateTimeField(db_index=True)
    message = models.TextField()
    files = RecordsField(list[FileRecord], default=list, db_default=[])
    # Set on a copy of the message that is stored while the chat waits for its reply. It stays if the worker dies.
    unanswered = models.BooleanField(default=False, db_default=False)
    typed = models.BooleanField(default=True, help_text="Off when the hub wrote it, to report on an approval.")
    retried = models.BooleanField(default=False, db_default=False, help_text="A later exchange answers it again.")
    # For recognising it in a stateless request. See `routing.conversations.fingerprints`.
    fingerprint = models.CharField(max_length=32, blank=True)
    thread = models.CharField(max_length=32, blank=True)
    # Set only if it has private text, to recognise either half in a client's own history.
    message_digest = models.CharField(max_length=32, blank=True, db_default="", db_index=True)
    reply_digest = models.CharField(max_length=32, blank=True, db_default="", db_index=True)
    # As in the API's reply: for each part, who answered and what they said.
    parts = RecordsField(list[ExchangePart])
    # For going on from it by `previous_response_id`. See `routing.conversations.responses`.
    preface = RecordsField(Preface | None, null=True, blank=True)
    restarts = models.BooleanField(default=False, db_default=False, help_text="Its preface has what came before it.")
    # Set if it goes on from another conversation, whose draw for a candidate it keeps. See `ConversationMemory.lot`.
    lot = models.UUIDField(null=True, blank=True)
    continued = models.BooleanField(default=False, db_default=False, help_text="A request has gone on from it.")

    safe_fields = (
        *("id", "conversation", "decision", "created", "typed", "retried", "parts", "files", "unanswered"),
        *("fingerprint", "thread", "message_digest", "reply_digest", "preface", "restarts", "continued", "lot"),
    )

    class Meta:
        ordering = ["pk"]
        indexes = [models.Index(fields=["fingerprint"], name="exchange_fingerprint")]

    def __str__(self) -> str:
        return str(self.decision)

    @property
    def has_reply(self) -> bool:
        forwards = any(call.status == CallStatus.FORWARDED for part in self.parts for call in part.calls)
        return forwards or any(part.response or part.files for part in self.parts)

    @property
    def is_from_client(self) -> bool:
        """Return whether a client sent it, be that a message or its tools' results."""
        return self.typed or self.brings_results or bool(self.fingerprint)

    @property
    def brings_results(self) -> bool:
        return any(part.results for part in self.parts)

    @property
    def is_withheld(self) -> bool:
        """Whether it is unlogged. A message has text or a file, and every file has a name."""
        return not (self.message or any(file.name for file in self.files))


class TurnTicket(models.Model):
    """A request's place in its conversation's queue. It goes in the transaction that writes the request's decision."""

    conversation = models.UUIDField(db_index=True)
    decision = models.UUIDField(unique=True)
    # Renewed while the request lives. Once it lapses, the process that held it has died.
    lease = models.DateTimeField()

    def __str__(self) -> str:
        return str(self.decision)

    @classmethod
    def live(cls, conversation: uuid.UUID) -> models.QuerySet["TurnTicket"]:
        return cls.objects.filter(conversation=conversation, lease__gt=timezone.now())
