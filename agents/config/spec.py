"""Agents and providers as plain, validated values. hub.yaml, the admin and the running hub all use these."""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from agents.base import FALLBACK, TASK
from agents.config.apis import PATHS, split_endpoint
from agents.config.placeholders import DEFAULT_REMOTE_ID, check_remote_id
from agents.files import check_pattern
from agents.net.addresses import check_secure_url, check_url
from agents.registry import compile_pattern
from agents.support import secrets
from agents.support.text import jsonable, require_storable, with_plain_newlines
from agents.usage import CallUsage

RESERVED_NAMES = ("auto", TASK)
OPENROUTER = "https://openrouter.ai/api/v1"
MAX_DESCRIPTION_CHARS = 2000
MAX_EXAMPLE_CHARS = 2000
MAX_PARAMETER_CHARS = 20_000
_HUBS_OWN_PARAMETERS = ("model", "messages", "tools", "stream", "n")


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValueError('use up to 64 letters, digits, "_", "-" and ".", with no spaces')
    return name


def _check_agent_name(name: str) -> str:
    if name.lower() in RESERVED_NAMES or (name.lower() == FALLBACK and name != FALLBACK):
        raise ValueError(f'"{name}" is reserved; choose another name')
    return check_name(name)


def _check_server_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]{1,32}", name, re.ASCII):
        raise ValueError('use up to 32 ASCII letters, digits, "_" and "-": it begins the names of its tools')
    return name


def check_base_url(url: str) -> str:
    _, api = split_endpoint(check_url(url))
    if api == "chat":
        raise ValueError(f"leave off {PATHS[api]}, which the hub adds")
    if api:
        raise ValueError(f"leave off {PATHS[api]}, which the hub adds, and set api to {api}")
    return url


def _check_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    for name in _HUBS_OWN_PARAMETERS:
        if name in parameters:
            raise ValueError(f'"{name}" is for the hub to set')
    if jsonable(parameters) != parameters:
        raise ValueError("must hold only plain JSON: finite numbers, valid text, lists and mappings")
    text = json.dumps(parameters)
    if len(text) > MAX_PARAMETER_CHARS:
        raise ValueError(f"is longer than {MAX_PARAMETER_CHARS:,} characters")
    if "${" in text:
        raise ValueError("cannot name a secret; send that in a header")
    return parameters


def _distinct(lines: tuple[str, ...]) -> tuple[str, ...]:
    """Drops blanks and repeats, and puts each entry on one line, so that the list can be edited in a text box."""
    single_lines = [" ".join(line.split()) for line in lines if line]
    return tuple(dict.fromkeys(single_lines))


def _check_optional_url(url: str) -> str:
    if url:
        check_url(url)
    return url


Text = Annotated[str, AfterValidator(require_storable)]
# A text that a form shows in a box of several lines.
Paragraphs = Annotated[Text, AfterValidator(with_plain_newlines)]
Lines = Annotated[tuple[Annotated[Text, Field(max_length=MAX_EXAMPLE_CHARS)], ...], AfterValidator(_distinct)]
Seconds = Annotated[float, Field(gt=0, le=3600, allow_inf_nan=False)]
TokenPrice = Annotated[float, Field(ge=0, lt=1e6)]
Url = Annotated[Text, Field(max_length=500), AfterValidator(_check_optional_url)]
Headers = Annotated[dict[str, Text], AfterValidator(secrets.check_headers)]
# Added to the body of each request to a model. One that is None is never sent.
Parameters = Annotated[dict[str, Any], AfterValidator(_check_parameters)]


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}
        return data


class ProviderSpec(Spec):
    name: Annotated[str, AfterValidator(check_name)]
    base_url: Annotated[Url, AfterValidator(check_base_url)]
    # Empty: it goes by the host.
    api: Literal["", "chat", "responses", "messages"] = ""
    api_key: Annotated[str, Field(max_length=200), AfterValidator(secrets.require_reference)] = ""
    headers: Headers = {}
    parameters: Parameters = {}

    @field_validator("headers")
    @classmethod
    def _no_turn_token(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            if "{turn_token}" in value:
                raise ValueError(f"{name} uses {{turn_token}}, which only an http or a2a agent is given")
        return headers


def _all_or_list_of(what: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        if value != "all" and not (isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)):
            raise ValueError(f"must be all, or a list of {what}")
        return value

    return BeforeValidator(check)


def _split_scopes(value: Any) -> Any:
    return value.split() if isinstance(value, str) else value


def _check_scopes(scopes: tuple[str, ...]) -> tuple[str, ...]:
    if not all(re.fullmatch(r"[!#-\[\]-~]+", scope) for scope in scopes):
        raise ValueError("each scope must be one word of ASCII, with no quote or backslash")
    return _distinct(scopes)


class McpServerSpec(Spec):
    name: Annotated[str, AfterValidator(_check_server_name)]
    command: tuple[Text, ...] = ()
    env: Annotated[dict[str, Text], AfterValidator(secrets.check_environment)] = {}
    url: Url = ""
    headers: Headers = {}
    timeout: Seconds = 30
    # The tools whose results hold nothing that an outsider wrote.
    trusted: Annotated[Literal["all"] | tuple[Text, ...], _all_or_list_of("the server's tools")] = ()
    # With `oauth`, each person connects their own account. Without a `client_id`, the hub registers itself.
    auth: Literal["", "oauth"] = ""
    client_id: Annotated[Text, Field(max_length=500)] = ""
    client_secret: Annotated[str, Field(max_length=200), AfterValidator(secrets.require_bare_reference)] = ""
    # Empty: those that the server suggests.
    scopes: Annotated[tuple[Text, ...], BeforeValidator(_split_scopes), AfterValidator(_check_scopes)] = ()

    def trusts(self, own_name: str, hub_name: str) -> bool:
        """Return whether a tool is trusted, by its name at the server, or in the hub with or without the server's."""
        names = {own_name, hub_name, hub_name.removeprefix(f"{self.name}.")}
        return self.trusted == "all" or not names.isdisjoint(self.trusted)

    @model_validator(mode="after")
    def _one_transport(self) -> "McpServerSpec":
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        if (self.url and self.env) or (self.command and self.headers):
            raise ValueError("env goes with a command, and headers with a url")
        return self

    @model_validator(mode="after")
    def _oauth_is_whole(self) -> "McpServerSpec":
        if not self.uses_oauth:
            if self.client_id or self.client_secret or self.scopes:
                raise ValueError("client_id, client_secret and scopes go with auth: oauth")
            return self
        if not self.url:
            raise ValueError("auth: oauth goes with a url, and not with a command")
        if self.client_secret and not self.client_id:
            raise ValueError("client_secret needs a client_id")
        if "authorization" in map(str.lower, self.headers):
            raise ValueError("with auth: oauth, the hub sets Authorization to each person's token: remove that header")
        try:
            check_secure_url(self.url)
        except ValueError as error:
            raise ValueError(f"with auth: oauth, the url {error}") from None
        return self

    @field_validator("headers")
    @classmethod
    def _only_user_placeholder(cls, headers: dict[str, str]) -> dict[str, str]:
        for name, value in headers.items():
            for placeholder in ("{id}", "{conversation}", "{turn_token}"):
                if placeholder in value:
                    raise ValueError(f"{name} uses {placeholder}, but an MCP server's headers may use only {{user}}")
        return headers

    @property
    def uses_oauth(self) -> bool:
        return self.auth == "oauth"

    @property
    def per_user(self) -> bool:
        """Whether its calls say who the user is, so that each user needs a connection of their own."""
        return self.uses_oauth or any("{user}" in value for value in self.headers.values())


class BreakerSpec(Spec):
    failures: int = Field(default=5, ge=1, le=1000)
    open_seconds: Seconds = 30


def _is_none(value: Any) -> bool:
    return value is None


class Price(Spec):
    """USD for a million tokens."""

    input: TokenPrice
    output: TokenPrice
    # For input that is read from the provider's cache, and written to it. None: the same as `input`.
    cached_input: TokenPrice | None = Field(default=None, exclude_if=_is_none)
    cache_write: TokenPrice | None = Field(default=None, exclude_if=_is_none)

    def of(self, call: CallUsage) -> float:
        """Return what the call costs, in USD."""
        cost = call.output_tokens * self.output
        ordinary_input = call.input_tokens
        for tokens, price in self._priced_cache_use(call):
            cost += tokens * price
            ordinary_input -= tokens
        return (cost + ordinary_input * self.input) / 1e6

    def cache_saving(self, call: CallUsage) -> float | None:
        """Return what reading the cache saved, less what writing it added. None: the call had no priced use of it."""
        uses = self._priced_cache_use(call)
        if not uses:
            return None
        return sum(tokens * (self.input - price) for tokens, price in uses) / 1e6

    def _priced_cache_use(self, call: CallUsage) -> list[tuple[int, float]]:
        """Return the tokens that were read and those that were written, with their price, if they have their own."""
        uses = ((call.cached_tokens, self.cached_input), (call.cache_write_tokens, self.cache_write))
        return [(tokens, price) for tokens, price in uses if tokens and price is not None]


class CandidateSpec(Spec):
    """This is another version of an `llm` agent. Each field that is None is as the agent has it."""

    # The part of the agent's conversations that get it.
    share: float = Field(default=0.0, ge=0, le=1, allow_inf_nan=False)
    prompt: Paragraphs | None = Field(default=None, exclude_if=_is_none)
    model: Annotated[Text, Field(max_length=200)] | None = Field(default=None, exclude_if=_is_none)
    provider: Text | None = Field(default=None, exclude_if=_is_none)
    parameters: Parameters | None = Field(default=None, exclude_if=_is_none)
    price: Price | None = Field(default=None, exclude_if=_is_none)

    def changes(self) -> dict[str, Any]:
        return {name: value for name, value in self if name != "share" and value is not None}


class AgentSpec(Spec):
    name: Annotated[str, AfterValidator(_check_agent_name)]
    kind: str
    description: Annotated[Paragraphs, Field(max_length=MAX_DESCRIPTION_CHARS)] = ""
    enabled: bool = True
    routed: bool = True
    pattern: Annotated[Text, Field(max_length=200), AfterValidator(lambda text: compile_pattern(text).pattern)] = ""
    target: Text = ""
    provider: Text = ""
    model: Annotated[Text, Field(max_length=200)] = ""
    prompt: Paragraphs = ""
    parameters: Parameters = {}
    price: Price | None = None
    max_steps: int = Field(default=20, ge=1, le=100)
    # Whether its model is offered a client's own tools.
    client_tools: bool = True
    # The kinds of secret that its model is sent as they are.
    unmasked: Lines = ()
    url: Url = ""
    remote_id: Annotated[Text, Field(min_length=1, max_length=200), AfterValidator(check_remote_id)] = DEFAULT_REMOTE_ID
    headers: Headers = {}
    share_history: bool = False
    # Whether a remote agent's replies hold nothing that an outsider wrote.
    trusted: bool = False
    accepts: Annotated[tuple[Annotated[str, AfterValidator(check_pattern)], ...], AfterValidator(_distinct)] = ()
    tools: Lines = ()
    # The agents that it may pass a message to, and those that it may put a question to.
    hands_over_to: Annotated[Literal["all"] | Lines, _all_or_list_of("agents")] = ()
    consults: Lines = ()
    # None: not declared.
    side_effects: bool | None = None
    log_text: bool = True
    private: bool = False
    stand_in: Text = ""
    timeout: Seconds = 60
    breaker: BreakerSpec = BreakerSpec()
    keywords: Lines = ()
    examples: Lines = ()
    candidate: CandidateSpec | None = None

    def as_candidate(self) -> "AgentSpec":
        """Return the agent as it would be once its candidate had been promoted."""
        changes = self.candidate.changes() if self.candidate else {}
        return self.model_copy(update=changes | {"candidate": None})

    @model_validator(mode="before")
    @classmethod
    def _fallback_is_built_in(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("name") == FALLBACK and not data.get("kind"):
            return data | {"kind": "python"}
        return data
