"""The parts of A2A 1.0's JSON that the hub reads."""

import json
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Wire(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class Interface(Wire):
    url: str
    protocol_binding: str = ""
    protocol_version: str = ""
    tenant: str = ""


class Skill(Wire):
    description: str = ""
    examples: list[str] = []


class Capabilities(Wire):
    streaming: bool = False


class Card(Wire):
    description: str = ""
    supported_interfaces: list[Interface] = []
    capabilities: Capabilities = Capabilities()
    skills: list[Skill] = []


class Part(Wire):
    text: str | None = None
    data: Any = None
    url: str | None = None

    def shown(self) -> str:
        if self.text is not None:
            return self.text
        if self.data is not None:
            return f"\n```json\n{json.dumps(self.data, indent=2, ensure_ascii=False)}\n```\n"
        return f"\n{self.url}\n" if self.url else "\n[a file that the hub cannot show]\n"


class Content(Wire):
    """A message or an artifact."""

    context_id: str = ""
    artifact_id: str = ""
    parts: list[Part] = []

    def shown(self) -> str:
        return "".join(part.shown() for part in self.parts)


class Status(Wire):
    state: str = ""
    message: Content | None = None


class Update(Wire):
    """A task, or news of one."""

    id: str = ""
    task_id: str = ""
    context_id: str = ""
    status: Status | None = None
    artifact: Content | None = None
    artifacts: list[Content] = []


class Result(Wire):
    message: Content | None = None
    task: Update | None = None
    status_update: Update | None = None
    artifact_update: Update | None = None


class Error(Wire):
    code: int = 0
    message: str = ""


class Reply(Wire):
    result: Result = Result()
    error: Error | None = None
