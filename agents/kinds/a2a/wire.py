"""The JSON of A2A that the hub reads. Servers mix the shapes of 1.0 and 0.3, so every model takes both."""

import json
from enum import StrEnum
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, field_validator, model_validator
from pydantic.alias_generators import to_camel

from agents.errors import AgentError, Fault
from agents.kinds.a2a import questions
from agents.net import outbound


class A2AModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _read(cls, given: Any) -> Any:
        """A null counts as absent, except within the agent's own data."""
        if not isinstance(given, dict):
            return given
        fields = {name: value for name, value in given.items() if value is not None}
        for name, value in fields.items():
            if isinstance(value, list) and name != "data":
                fields[name] = [each for each in value if each is not None]
        return cls.reshape(fields)

    @classmethod
    def reshape(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Turn another shape of this object into that of 1.0."""
        return fields


class A2AInterface(A2AModel):
    url: str = ""
    protocol_binding: str = "JSONRPC"
    protocol_version: str = ""
    tenant: str = ""

    @property
    def is_legacy(self) -> bool:
        """Whether it takes the methods and messages of 0.3."""
        return self.protocol_version.startswith("0.")


class A2ALegacyInterface(A2AModel):
    url: str = ""
    transport: str = ""


class A2ASkill(A2AModel):
    description: str = ""
    examples: list[str] = []
    input_modes: list[str] = []


class A2ACapabilities(A2AModel):
    streaming: bool = False


class A2ACard(A2AModel):
    description: str = ""
    capabilities: A2ACapabilities = A2ACapabilities()
    skills: list[A2ASkill] = []
    default_input_modes: list[str] = []
    supported_interfaces: list[A2AInterface] = []
    # A 0.3 card has these three instead.
    url: str = ""
    preferred_transport: str = "JSONRPC"
    additional_interfaces: list[A2ALegacyInterface] = []

    def json_rpc_interfaces(self) -> list[A2AInterface]:
        """Return the interfaces that the hub can call, with those of 1.0 before those of 0.3."""
        offered = self.supported_interfaces or self._legacy_interfaces()
        usable = [each for each in offered if each.url and each.protocol_binding.upper() in ("JSONRPC", "JSON-RPC")]
        return sorted(usable, key=lambda each: each.is_legacy)

    def _legacy_interfaces(self) -> list[A2AInterface]:
        preferred = A2ALegacyInterface(url=self.url, transport=self.preferred_transport)
        return [
            A2AInterface(url=each.url, protocol_binding=each.transport, protocol_version="0.3")
            for each in (preferred, *self.additional_interfaces)
        ]


class A2APart(A2AModel):
    text: str | None = None
    data: Any = None
    url: str = ""
    # A file, in base64.
    raw: str = ""
    filename: str = ""
    media_type: str = ""

    @classmethod
    def reshape(cls, fields: dict[str, Any]) -> dict[str, Any]:
        file = fields.get("file")
        if isinstance(file, dict):
            names = {"url": "uri", "raw": "bytes", "filename": "name", "mediaType": "mimeType"}
            return {new: file.get(old) or "" for new, old in names.items()}
        return fields

    @property
    def encoded_file(self) -> str:
        return self.url if self.url.startswith("data:") else self.raw

    def shown(self) -> str:
        if self.text:
            return self.text
        if self.data is not None:
            return f"\n```json\n{json.dumps(self.data, indent=2, ensure_ascii=False)}\n```\n"
        if self.url and not self.encoded_file:
            return f"\n{self.url}\n"
        return ""


class A2AContent(A2AModel):
    """A message or an artifact."""

    context_id: str = ""
    artifact_id: str = ""
    name: Any = None
    role: str = ""
    parts: list[A2APart] = []
    metadata: Any = None

    @model_validator(mode="after")
    def _read_interrupts(self) -> Self:
        """LangGraph sends its questions as an artifact, before it says that the task waits."""
        if self.name == "Interrupt":
            self.put_data_in_words()
        return self

    def put_data_in_words(self) -> None:
        """Turn each data part into a paragraph that a person can read."""
        for at, part in enumerate(self.parts):
            if part.data is not None and not part.text:
                before = "\n\n" if at else ""
                after = "\n\n" if self.parts[at + 1 :] and self.parts[at + 1].text else ""
                self.parts[at] = A2APart(text=before + questions.in_words(part.data) + after)

    @property
    def is_from_user(self) -> bool:
        return self.role.lower() in ("user", "role_user")

    def shown(self) -> str:
        return "".join(part.shown() for part in self.parts)


class A2AState(StrEnum):
    WORKING = "working"  # and every other state in which the turn goes on
    INPUT_REQUIRED = "input_required"
    AUTH_REQUIRED = "auth_required"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELED = "canceled"
    REJECTED = "rejected"

    @property
    def waits_for_user(self) -> bool:
        return self in (A2AState.INPUT_REQUIRED, A2AState.AUTH_REQUIRED)


class A2AStatus(A2AModel):
    state: A2AState = A2AState.WORKING
    message: A2AContent = A2AContent()

    @field_validator("state", mode="before")
    @classmethod
    def _read_state(cls, given: Any) -> A2AState:
        """1.0 writes `TASK_STATE_INPUT_REQUIRED`, and 0.3 `input-required`."""
        name = str(given).upper().removeprefix("TASK_STATE_").replace("-", "_").replace("CANCELLED", "CANCELED")
        return A2AState.__members__.get(name, A2AState.WORKING)

    @model_validator(mode="after")
    def _read_question(self) -> Self:
        if self.state.waits_for_user:
            self.message.put_data_in_words()
        return self


class A2ATaskEvent(A2AModel):
    """A whole task, or a change to its status or to one of its artifacts."""

    id: str = ""
    task_id: str = ""
    context_id: str = ""
    status: A2AStatus = A2AStatus()
    artifact: A2AContent | None = None
    append: bool = False
    artifacts: list[A2AContent] = []
    history: list[A2AContent] = []
    metadata: Any = None


class A2AResult(A2AModel):
    message: A2AContent | None = None
    task: A2ATaskEvent | None = None
    status_update: A2ATaskEvent | None = None
    artifact_update: A2ATaskEvent | None = None

    @classmethod
    def reshape(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """0.3 sends the object bare, as does `GetTask`. Not all servers send `kind`, so its fields tell what it is."""
        if "parts" in fields:
            return {"message": fields}
        if "artifact" in fields:
            return {"artifactUpdate": fields}
        if "status" in fields and "id" in fields:
            return {"task": fields}
        if "status" in fields:
            return {"statusUpdate": fields}
        return fields

    @property
    def event(self) -> A2ATaskEvent | None:
        return self.task or self.status_update or self.artifact_update

    def note(self) -> str:
        """Return the words of a task that is still working. Data, such as a tool's call, is left out."""
        if not self.event or self.event.status.state is not A2AState.WORKING:
            return ""
        message = self.event.status.message
        if message.is_from_user:
            return ""
        return " ".join(part.text for part in message.parts if part.text).strip()

    def file_parts(self) -> list[A2APart]:
        """Return the parts of the answer that are files. A note on progress is no part of the answer."""
        contents = [self.message]
        if self.event:
            contents += [*self.event.artifacts, self.event.artifact]
            if self.event.status.state is not A2AState.WORKING:
                contents.append(self.event.status.message)
        return [part for each in contents if each and not each.is_from_user for part in each.parts if part.encoded_file]

    def usage_reports(self) -> list[Any]:
        """Return any usage in the metadata, where servers put it because A2A has no field for it."""
        holders: list[A2AContent | A2ATaskEvent | None] = [self.message]
        if self.event:
            holders += [*self.event.artifacts, self.event.artifact, self.event.status.message, self.event]
        metadata = [each.metadata for each in holders if each and isinstance(each.metadata, dict)]
        return [each.get("usage") or each.get("adk_usage_metadata") for each in metadata]


class A2AErrorBody(A2AModel):
    code: int = 0
    message: str = ""


class A2AResponse(A2AModel):
    result: A2AResult = A2AResult()
    error: A2AErrorBody | None = None


Model = TypeVar("Model", bound=A2AModel)


def parse_a2a(model: type[Model], data: bytes) -> Model:
    try:
        return model.model_validate_json(data)
    except ValidationError:
        raise AgentError(Fault.BAD_REPLY, f"not A2A: {outbound.quoted(data)}") from None
