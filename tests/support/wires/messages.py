"""Anthropic's Messages API."""

import itertools
import json
import re

from tests.support.wires import sdk_types
from tests.support.wires.base import Call, Refusal, Thought, check_tool_names, halves, is_of_type, new_id, subschemas

_VERSIONS = ("2023-06-01", "2026-10-21")
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_STOP_REASONS = {"finished": "end_turn", "truncated": "max_tokens", "filtered": "refusal"}
_THINKING = ("thinking", "redacted_thinking")
# The SDK takes these out of an output schema, because the API refuses them.
_UNSUPPORTED = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "maxItems", "oneOf"}


class Messages:
    def __init__(self):
        self._thinking = []  # each block that was sent, with its model
        self._thinking_by_call = {}

    def error(self, status, message, path=""):
        return {"type": "error", "error": {"type": _ERROR_TYPES.get(status, "api_error"), "message": message}}

    def check(self, body, headers):
        from anthropic.types import message_create_params as params  # slow to import, and few tests need it

        if headers.get("anthropic-version") not in _VERSIONS:
            raise Refusal("header is required", "anthropic-version")
        expected = params.MessageCreateParamsNonStreaming
        if body.get("stream"):
            expected = params.MessageCreateParamsStreaming
        sdk_types.check(body, expected)
        turns = _turns(body["messages"])
        if not turns or turns[-1][0] != "user":
            raise Refusal("This model does not support prefill. The conversation must end with a user message.")
        _check_tools(body)
        _check_parameters(body)
        _check_blocks(body)
        _check_calls(turns)
        self._check_thinking(turns, body["model"])

    def _check_thinking(self, turns, model):
        for at, (_, blocks) in enumerate(turns):
            if any(block["type"] in _THINKING and (model, block) not in self._thinking for block in blocks):
                raise Refusal("Invalid `signature` in `thinking` block", f"messages.{at}.content")
        for role, blocks in reversed(turns):
            if role == "user" and blocks[0]["type"] != "tool_result":
                break
            given = [block for block in blocks if block["type"] in _THINKING]
            for call in _of_type("tool_use", blocks):
                wanted = self._thinking_by_call.get(call["id"], given)
                if given != wanted or (wanted and blocks[0] != wanted[0]):
                    raise Refusal("`thinking` or `redacted_thinking` blocks must remain as they were.", "messages")

    def whole(self, reply, body):
        content = [_block(part) for part in reply.parts]
        thinking = [block for block in content if block["type"] in _THINKING]
        self._thinking += [(body["model"], block) for block in thinking]
        self._thinking_by_call |= {call["id"]: thinking for call in _of_type("tool_use", content)}
        stop_reason = _STOP_REASONS[reply.ending]
        if reply.has_calls and reply.ending == "finished":
            stop_reason = "tool_use"
        tokens = reply.tokens
        return {
            "type": "message",
            "id": new_id("msg"),
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": stop_reason,
            "usage": {
                "input_tokens": tokens.input - tokens.cached - tokens.written,
                "cache_read_input_tokens": tokens.cached,
                "cache_creation_input_tokens": tokens.written,
                "output_tokens": tokens.output,
            },
        }

    def events(self, whole):
        begun = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
        yield {"type": "message_start", "message": begun}
        for at, block in enumerate(whole["content"]):
            opening, deltas = _in_pieces(block)
            yield {"type": "content_block_start", "index": at, "content_block": opening}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": at, "delta": delta}
            yield {"type": "content_block_stop", "index": at}
        usage = {"output_tokens": whole["usage"]["output_tokens"], "input_tokens": None}
        yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": usage}
        yield {"type": "message_stop"}

    def with_novelties(self, whole):
        hosted = {"type": "server_tool_use", "id": new_id("srvtoolu"), "name": "web_search", "input": {"query": "q"}}
        return whole | {"content": [{"type": "novelty", "text": "Unseen"}, hosted, *whole["content"]]}

    def error_event(self, message):
        return self.error(529, message)


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _of_type(kind, blocks):
    return [block for block in blocks if block["type"] == kind]


def _turns(messages):
    """Join neighbouring messages of one role, as the API does."""
    turns = []
    for role, group in itertools.groupby(messages, key=lambda message: message["role"]):
        turns.append((role, [block for message in group for block in _blocks(message["content"])]))
    return turns


def _check_tools(body):
    check_tool_names([tool["name"] for tool in body.get("tools", ())])
    for at, tool in enumerate(body.get("tools", ())):
        schema = tool.get("input_schema", {"type": "object"})
        if schema.get("type") != "object" or schema.keys() & {"oneOf", "allOf", "anyOf"}:
            raise Refusal("must be an object, without oneOf, allOf or anyOf at the top", f"tools.{at}.input_schema")


def _check_parameters(body):
    is_forced = body.get("tool_choice", {}).get("type") in ("any", "tool")
    if is_forced and not body.get("tools"):
        raise Refusal("may only be specified while providing tools", "tool_choice")
    thinking = body.get("thinking", {})
    if is_forced and thinking.get("type") == "enabled":
        raise Refusal("Thinking may not be enabled when tool_choice forces tool use.")
    if "budget_tokens" in thinking and not 1024 <= thinking["budget_tokens"] < body["max_tokens"]:
        raise Refusal("`max_tokens` must be greater than `thinking.budget_tokens`, which must be at least 1024.")
    wanted = body.get("output_config", {}).get("format") or {}
    for schema in subschemas(wanted.get("schema")):
        if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
            raise Refusal("'additionalProperties' must be explicitly set to false", "output_config.format.schema")
        if unsupported := schema.keys() & _UNSUPPORTED:
            raise Refusal(f"properties {sorted(unsupported)} are not supported", "output_config.format.schema")


def _check_blocks(body):
    located = [("system", block) for block in _blocks(body.get("system") or [])]
    for at, message in enumerate(body["messages"]):
        if not message["content"]:
            raise Refusal("all messages must have non-empty content", f"messages.{at}")
        for place, block in enumerate(_blocks(message["content"])):
            located.append((f"messages.{at}.content.{place}", block))
            if block["type"] == "tool_result":
                located += [(f"messages.{at}.content.{place}", inner) for inner in _blocks(block.get("content") or [])]
    for path, block in located:
        if block["type"] == "text" and not block["text"].strip():
            raise Refusal("text content blocks must contain non-whitespace text", path)
        source = block.get("source", {})
        if source.get("type") == "base64" and not is_of_type(source["data"], source["media_type"]):
            said = f"The {block['type']} does not match the provided media type {source['media_type']}"
            raise Refusal(said, f"{path}.{block['type']}.source.base64.data")
    markable = [body, *body.get("tools", ()), *(block for _, block in located)]
    marks = sum(1 for each in markable if each.get("cache_control"))
    if marks > 4:
        raise Refusal(f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")


def _check_calls(turns):
    seen, unanswered = set(), []
    for at, (role, blocks) in enumerate(turns):
        results = _of_type("tool_result", blocks)
        answered = [result["tool_use_id"] for result in results]
        if set(unanswered) - set(answered) or results != blocks[: len(results)]:
            raise Refusal("`tool_use` ids were found without `tool_result` blocks immediately after", f"messages.{at}")
        if sorted(answered) != sorted(unanswered):
            raise Refusal("unexpected `tool_use_id` found in `tool_result` blocks", f"messages.{at}")
        unanswered = [call["id"] for call in _of_type("tool_use", blocks)]
        if unanswered and role != "assistant":
            raise Refusal("`tool_use` blocks can only be in `assistant` messages", f"messages.{at}")
        for call_id in unanswered:
            if not re.fullmatch("[a-zA-Z0-9_-]+", call_id):
                raise Refusal("String should match pattern '^[a-zA-Z0-9_-]+$'", f"messages.{at}.tool_use.id")
            if call_id in seen:
                raise Refusal("`tool_use` ids must be unique", f"messages.{at}")
            seen.add(call_id)


def _block(part):
    if isinstance(part, Thought) and part.text:
        return {"type": "thinking", "thinking": part.text, "signature": new_id("signature")}
    if isinstance(part, Thought):
        return {"type": "redacted_thinking", "data": new_id("encrypted")}
    if isinstance(part, Call):
        return {"type": "tool_use", "id": new_id("toolu"), "name": part.name, "input": part.arguments}
    return {"type": "text", "text": part}


def _in_pieces(block):
    """Return a block as it opens, and the deltas that complete it."""
    if block["type"] == "text":
        return block | {"text": ""}, [{"type": "text_delta", "text": half} for half in halves(block["text"])]
    if block["type"] == "thinking":
        deltas = [{"type": "thinking_delta", "thinking": half} for half in halves(block["thinking"])]
        signature = {"type": "signature_delta", "signature": block["signature"]}
        return block | {"thinking": "", "signature": ""}, [*deltas, signature]
    if block.get("input"):
        pieces = ["", *halves(json.dumps(block["input"]))]
        return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    return block, []
