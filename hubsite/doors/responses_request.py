"""Reads a request to the Responses API. docs/protocols.md has the table of what is passed on, ignored and refused."""

from collections.abc import Mapping
from functools import cached_property
from itertools import dropwhile, takewhile
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from agents.client_tools import ClientCall
from agents.support.text import excerpt, storable
from hubsite.doors.openai_common import fit_for_header
from hubsite.doors.openai_content import ContentPart, FileContent
from hubsite.doors.openai_request import MAX_MESSAGES, MAX_PARTS, SYSTEM_ROLES, Number
from hubsite.doors.openai_tools import ToolFields
from hubsite.doors.openai_transcript import SentConversation, Transcript
from routing.errors import Invalid
from routing.support.inputs import check_text

# The hub takes parameters as chat completions spell them. These are this door's names for those that differ.
OWN_NAMES = {
    "max_tokens": "max_output_tokens",
    "reasoning_effort": "reasoning.effort",
    "response_format": "text.format",
}

# Each parameter that the hub cannot honour, and what to do instead.
_REFUSED = {
    "background": "The hub answers within the request, so use `stream` for a long reply.",
    "conversation": "Use `previous_response_id`, or the header X-Hub-Conversation.",
    "prompt": "The hub has no stored prompts. Send `instructions`, or name an agent as the `model`.",
    "moderation": "The hub has no moderation model.",
    "top_logprobs": "Agents answer in text or by calling tools.",
}
_TEXT_TYPES = ("input_text", "output_text", "text")
_PASSED_OVER = "reasoning"


class InputPart(BaseModel):
    type: str
    text: str = ""
    refusal: str = ""
    image_url: str | None = None
    filename: str | None = None
    file_data: str | None = None
    file_url: str | None = None

    def as_content(self) -> ContentPart:
        """Return the same part as chat completions have it."""
        if self.type in _TEXT_TYPES or self.type == "refusal":
            return ContentPart(type="text", text=self.text or self.refusal)
        if self.type == "input_image":
            return ContentPart(type="image_url", image_url=self.image_url)
        file = FileContent(filename=self.filename, file_data=self.file_data or self.file_url)
        return ContentPart(type="file", file=file)

    def check_readable(self, where: str) -> None:
        if self.type in _TEXT_TYPES:
            return
        if self.type not in ("input_image", "input_file"):
            raise Invalid(
                f'{where}: content of type "{_shown(self.type)}" is not supported. '
                "The hub takes input_text, input_image and input_file."
            )
        if not self.as_content().encoded_file:
            raise Invalid(f"{where}: its {self.type} part has no data. Send the file itself, as a data: URL")


Content = Annotated[list[InputPart], Field(fail_fast=True)] | str | None


class InputItem(BaseModel):
    type: str | None = None
    id: str | None = None
    role: Literal["system", "developer", "user", "assistant"] | None = None
    content: Content = None
    call_id: str | None = None
    name: str | None = None
    arguments: str | None = None
    output: Content = None

    @property
    def kind(self) -> str:
        """Return its type, which a message and a reference may leave out."""
        if self.type:
            return self.type
        return "item_reference" if self.id and not self.role else "message"

    @cached_property
    def parts(self) -> list[ContentPart]:
        given = self.output if self.type == "function_call_output" else self.content
        if isinstance(given, list):
            return [part.as_content() for part in given]
        return [ContentPart(type="text", text=given or "")]


class TextFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    name: str = "response"
    description: str | None = None
    json_schema: dict[str, Any] | None = Field(default=None, alias="schema")
    strict: bool | None = None

    def fields(self) -> dict[str, Any]:
        """Return what goes beside `type`."""
        if self.type != "json_schema":
            return {}
        if self.json_schema is None:
            raise Invalid("text.format: the type json_schema needs a `schema`")
        given = {"name": self.name, "description": self.description, "schema": self.json_schema, "strict": self.strict}
        return {name: value for name, value in given.items() if value is not None}

    def as_response_format(self) -> dict[str, Any] | None:
        if self.type == "json_schema":
            return {"type": self.type, "json_schema": self.fields()}
        return None if self.type == "text" else {"type": self.type}


class TextOptions(BaseModel):
    model_config = ConfigDict(extra="allow")

    format: TextFormat | None = None


class ReasoningOptions(BaseModel):
    model_config = ConfigDict(extra="allow")

    effort: str | None = None


class ResponseRequest(ToolFields):
    model_config = ConfigDict(extra="allow")

    model: str = "auto"
    input: list[InputItem] = Field(min_length=1, fail_fast=True)
    instructions: str | None = None
    previous_response_id: str | None = None
    store: bool | None = None
    stream: bool | None = None
    user: str | None = None
    temperature: Number = Field(default=None, ge=0, le=2)
    top_p: Number = Field(default=None, ge=0, le=1)
    max_output_tokens: int | None = Field(default=None, ge=1)
    reasoning: ReasoningOptions | None = None
    text: TextOptions | None = None

    @field_validator("input", mode="before")
    @classmethod
    def _bound(cls, items: Any) -> Any:
        """Of a longer history, only the system messages at its start and the newest items are read."""
        if isinstance(items, str):
            return [{"role": "user", "content": items}]
        if not isinstance(items, list):
            return items
        kept = _newest(items) if len(items) > MAX_MESSAGES else items
        kept = [{"type": _PASSED_OVER} if _is_passed_over(item) else item for item in kept]
        lists = [_field(item, name) for item in kept for name in ("content", "output")]
        if sum(len(each) for each in lists if isinstance(each, list)) > MAX_PARTS:
            raise ValueError(f"has more than {MAX_PARTS:,} content parts in all")
        return kept

    @field_validator("instructions")
    @classmethod
    def _storable(cls, instructions: str | None) -> str | None:
        check_text("instructions", instructions or "")
        return instructions

    @property
    def text_format(self) -> TextFormat:
        return (self.text and self.text.format) or TextFormat(type="text")

    def parameters(self) -> dict[str, Any]:
        values = {
            "temperature": self.temperature,
            "top_p": self.top_p,
            "max_tokens": self.max_output_tokens,
            "reasoning_effort": self.reasoning and self.reasoning.effort,
            "response_format": self.text_format.as_response_format(),
        }
        return {name: value for name, value in values.items() if value is not None}

    def ignored(self) -> list[str]:
        """Return the other parameters, and raise for those that the caller would wrongly rely on."""
        extra = self.model_extra or {}
        for name, advice in _REFUSED.items():
            if extra.get(name):
                raise Invalid(f"{name}: is not supported. {advice}")
        included = extra.get("include")
        if isinstance(included, list) and "message.output_text.logprobs" in included:
            raise Invalid(f"include: logprobs are not supported. {_REFUSED['top_logprobs']}")
        names = [name for name in _unknown_fields(self) if name not in _REFUSED]
        names += [f"reasoning.{name}" for name in _unknown_fields(self.reasoning)]
        return names + [f"text.{name}" for name in _unknown_fields(self.text)]

    def file_chars(self) -> int:
        return sum(len(part.encoded_file) for item in self.input for part in item.parts)

    def references(self) -> list[str]:
        """Return the ids of the earlier items that it refers to, and does not repeat."""
        return [item.id or "" for item in self.input if item.kind == "item_reference"]

    def take_conversation(self, referenced: Mapping[str, str | ClientCall], *, remembered: bool) -> SentConversation:
        """Read `input` and empty it, so that its files are in memory no longer."""
        items, self.input = self.input, []
        last = max((index for index, item in enumerate(items) if item.kind != _PASSED_OVER), default=0)
        if items[last].role == "user" and isinstance(content := items[last].content, list):
            for part in content:
                part.check_readable(f"input[{last}]")

        transcript = Transcript("input", remembered=remembered)
        for index, item in enumerate(items):
            where = f"input[{index}]"
            if item.kind == "message":
                _add_message(transcript, where, item)
            elif item.kind == "function_call":
                transcript.add_call(where, item.call_id or "", item.name or "", item.arguments or "")
            elif item.kind == "function_call_output":
                transcript.add_result(where, item.call_id or "", item.parts)
            elif item.kind == "item_reference":
                _add_referenced(transcript, where, referenced[item.id or ""])
            elif item.kind != _PASSED_OVER:
                raise Invalid(
                    f'{where}: an item of type "{_shown(item.kind)}" is not supported. '
                    "The hub takes message, function_call, function_call_output and item_reference."
                )
        return transcript.finish()


def _add_message(transcript: Transcript, where: str, item: InputItem) -> None:
    if item.role in SYSTEM_ROLES:
        transcript.add_instructions(where, item.parts)
    elif item.role == "user":
        transcript.add_user(where, item.parts)
    elif item.role == "assistant":
        transcript.add_assistant(where, item.parts)
    else:
        raise Invalid(f"{where}: a message needs a role")


def _add_referenced(transcript: Transcript, where: str, item: str | ClientCall) -> None:
    if isinstance(item, ClientCall):
        transcript.add_call(where, item.id, item.name, item.arguments)
    else:
        transcript.add_assistant(where, [ContentPart(type="text", text=item)])


def _unknown_fields(options: BaseModel | None) -> list[str]:
    extra = (options and options.model_extra) or {}
    return fit_for_header(name for name, value in extra.items() if value not in (None, [], {}))


def _is_passed_over(item: Any) -> bool:
    """Return whether it is a model's reasoning, or the trace of a tool that another provider hosted."""
    kind = _field(item, "type")
    if kind in (None, "item_reference"):
        return not _field(item, "role") and str(_field(item, "id")).startswith("rs_")
    return kind in ("reasoning", "mcp_list_tools") or (kind != "function_call" and str(kind).endswith("_call"))


def _newest(items: list[Any]) -> list[Any]:
    """Cut a long history, leaving no result without its call, and no run of calls without the user's request."""
    older, newest = items[:-MAX_MESSAGES], items[-MAX_MESSAGES:]
    kept = list(takewhile(lambda item: _field(item, "role") in SYSTEM_ROLES, older[:MAX_MESSAGES]))
    from_user = list(dropwhile(lambda item: _field(item, "role") != "user", newest))
    if from_user:
        return kept + from_user
    kept += [item for item in older if _field(item, "role") == "user"][-1:]
    # The cut may fall within a round of calls, so that round goes whole.
    newest = list(dropwhile(lambda item: not _is_result(item), newest))
    return kept + list(dropwhile(_is_result, newest))


def _is_result(item: Any) -> bool:
    return bool(_field(item, "type") == "function_call_output")


def _field(item: Any, name: str) -> Any:
    return item.get(name) if isinstance(item, dict) else None


def _shown(text: str) -> str:
    return excerpt(storable(text), 40)
