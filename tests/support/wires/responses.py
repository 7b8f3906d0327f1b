"""OpenAI's Responses API, for a client that has it store nothing."""

import json

from openai.types.responses import response_create_params as params

from tests.support.wires import sdk_types
from tests.support.wires.base import (
    Call,
    Refusal,
    Thought,
    check_name,
    check_tool_names,
    halves,
    is_of_type,
    new_id,
    openai_error,
    subschemas,
)

_INCOMPLETE = {"truncated": "max_output_tokens", "filtered": "content_filter"}


class Responses:
    error = staticmethod(openai_error)

    def __init__(self):
        # By a reasoning item's id: the model that wrote it, the item, and the item that followed it.
        self._reasoning = {}

    def check(self, body, headers):
        expected = params.ResponseCreateParamsNonStreaming
        if body.get("stream"):
            expected = params.ResponseCreateParamsStreaming
        # Only a gateway serves Claude on this API, and OpenRouter takes a cache mark for it.
        extensions = {expected.__name__: {"cache_control"}} if "claude" in body.get("model", "") else {}
        try:
            sdk_types.check(body, expected, extensions=extensions)
        except sdk_types.UnknownField as unknown:
            raise Refusal(f"Unknown parameter: '{unknown.path}'.", unknown.path) from None
        if not body.get("input"):
            raise Refusal("Missing required parameter.", "input")
        if body.get("max_output_tokens") is not None and body["max_output_tokens"] < 16:
            raise Refusal("Integer below minimum value. Expected a value >= 16.", "max_output_tokens")
        _check_tools(body)
        _check_format(body)
        if isinstance(body["input"], list):
            _check_calls(body["input"])
            _check_content(body["input"])
            self._check_reasoning(body["input"], body["model"])

    def _check_reasoning(self, items, model):
        for item, following in zip(items, [*items[1:], {}], strict=True):
            if item.get("type") != "reasoning":
                continue
            if not item.get("encrypted_content"):
                raise Refusal(f"Item with id '{item['id']}' not found. Items are not persisted.", "input")
            author, issued, followed = self._reasoning.get(item["id"], (None, None, None))
            if (author, issued) != (model, item):
                raise Refusal(f"The encrypted content for item {item['id']} could not be verified.")
            if not _is_same(following, followed):
                raise Refusal(
                    f"Item '{item['id']}' of type 'reasoning' was provided without its required following item.",
                    "input",
                )
        asked = max((at for at, item in enumerate(items) if item.get("role") == "user"), default=0)
        ids = {item.get("id") for item in items}
        open_calls = {item["call_id"] for item in items[asked:] if item.get("type") == "function_call"}
        for name, (_, _, followed) in self._reasoning.items():
            if followed and name not in ids and (followed["id"] in ids or followed.get("call_id") in open_calls):
                raise Refusal(f"Item '{followed['id']}' was provided without its required 'reasoning' item.", "input")

    def whole(self, reply, body):
        output = [_item(part, reply, body) for part in reply.parts]
        for item, following in zip(output, [*output[1:], None], strict=False):
            if item["type"] == "reasoning":
                self._reasoning[item["id"]] = (body["model"], item, following)
        tokens = reply.tokens
        response = {
            "id": new_id("resp"),
            "object": "response",
            "created_at": 1,
            "model": body["model"],
            "status": "completed",
            "error": None,
            "output": output,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": tokens.input,
                "input_tokens_details": {"cached_tokens": tokens.cached, "cache_write_tokens": tokens.written},
                "output_tokens": tokens.output,
                "output_tokens_details": {"reasoning_tokens": tokens.reasoning},
                "total_tokens": tokens.input + tokens.output,
            },
        }
        if reply.ending in _INCOMPLETE:
            response |= {"status": "incomplete", "incomplete_details": {"reason": _INCOMPLETE[reply.ending]}}
        return response

    def events(self, whole):
        begun = whole | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        events = [{"type": "response.created", "response": begun}]
        for at, item in enumerate(whole["output"]):
            events += [event | {"output_index": at} for event in _item_events(item)]
        events.append({"type": f"response.{whole['status']}", "response": whole})
        return [event | {"sequence_number": number} for number, event in enumerate(events)]

    def with_novelties(self, whole):
        return whole | {"output": [{"type": "novelty", "id": new_id("new"), "content": "Unseen"}, *whole["output"]]}

    def error_event(self, message):
        return {"type": "error", "code": "server_error", "message": message, "param": None, "sequence_number": 99}


def _check_tools(body):
    functions = [tool for tool in body.get("tools", ()) if tool["type"] == "function"]
    check_tool_names([tool["name"] for tool in functions])
    for at, tool in enumerate(functions):
        if tool["strict"]:
            _check_strict(tool["parameters"], f"tools.{at}.parameters")
    choice = body.get("tool_choice", "auto")
    if choice not in ("auto", "none") and not body.get("tools"):
        raise Refusal("Tool choice must be specified with 'tools' parameter.", "tool_choice")


def _check_format(body):
    wanted = body.get("text", {}).get("format", {})
    if wanted.get("type") == "json_object" and "json" not in json.dumps(body["input"]).lower():
        raise Refusal("Input messages must contain the word 'json' to use 'text.format' of that type.", "input")
    if wanted.get("strict"):
        _check_strict(wanted["schema"], "text.format.schema")


def _check_strict(schema, path):
    for each in subschemas(schema):
        if each.get("type") != "object":
            continue
        if each.get("additionalProperties") is not False:
            raise Refusal("Invalid schema: 'additionalProperties' is required to be supplied and to be false.", path)
        if set(each.get("required", ())) != set(each.get("properties", ())):
            raise Refusal("Invalid schema: 'required' must include every key in properties.", path)


def _check_calls(items):
    ids = [item["id"] for item in items if item.get("id")]
    seen, unanswered = set(), set()
    for at, item in enumerate(items):
        if item.get("type") == "function_call":
            check_name(item["name"], f"input.{at}.name")
            if not 0 < len(item["call_id"]) <= 64:
                raise Refusal("Expected a string of 1 to 64 characters.", f"input.{at}.call_id")
            if item["call_id"] in seen:
                raise Refusal(f"Duplicate function call found with call_id {item['call_id']}.", "input")
            seen.add(item["call_id"])
            unanswered.add(item["call_id"])
        elif item.get("type") == "function_call_output":
            if item.get("call_id") not in unanswered:
                raise Refusal(f"No tool call found for function call output {item.get('call_id')}.", "input")
            unanswered.remove(item["call_id"])
    if unanswered:
        raise Refusal(f"No tool output found for function call {min(unanswered)}.", "input")
    if len(set(ids)) < len(ids):
        raise Refusal("Duplicate item found. Remove duplicate items from your input and try again.", "input")


def _check_content(items):
    for at, item in enumerate(items):
        parts = item.get("content") or item.get("output")
        for part in parts if isinstance(parts, list) else ():
            if item.get("role") == "assistant" and part["type"].startswith("input_"):
                raise Refusal("Supported values are: 'output_text' and 'refusal'.", f"input.{at}.content")
            if part["type"] == "input_image" and not _is_data_of(part["image_url"], "image/"):
                raise Refusal("The image data you provided does not represent a valid image.", "input")
            if part["type"] == "input_file" and not _is_data_of(part["file_data"], "application/pdf"):
                raise Refusal("The file type you uploaded is not supported. Please try again with a pdf.", "input")


def _is_data_of(url, wanted):
    media_type, _, encoded = url.removeprefix("data:").partition(";base64,")
    return media_type.startswith(wanted) and is_of_type(encoded, media_type)


def _is_same(given, issued):
    """An item may be given back without its id."""
    if issued is None:
        return False
    if issued["type"] == "function_call":
        return given.get("type") == "function_call" and given["call_id"] == issued["call_id"]
    return given.get("role") == issued.get("role") and given.get("id", issued["id"]) == issued["id"]


def _item(part, reply, body):
    if isinstance(part, Thought):
        summary = [{"type": "summary_text", "text": part.text}] if part.text else []
        item = {"type": "reasoning", "id": new_id("rs"), "summary": summary}
        if "reasoning.encrypted_content" in body.get("include", ()):
            item["encrypted_content"] = new_id("encrypted")
        return item
    if isinstance(part, Call):
        call = {"call_id": new_id("call"), "name": part.name, "arguments": json.dumps(part.arguments)}
        return {"type": "function_call", "id": new_id("fc"), "status": "completed", **call}
    return {
        "type": "message",
        "id": new_id("msg"),
        "role": "assistant",
        "status": "completed",
        "phase": "commentary" if reply.has_calls else "final_answer",
        "content": [{"type": "output_text", "text": part, "annotations": []}],
    }


def _item_events(item):
    added, of_item, inner = item, {"item_id": item["id"]}, []
    if item["type"] == "reasoning":
        added = item | {"summary": [], "encrypted_content": "incomplete"}
        for summary in item["summary"]:
            delta = {"summary_index": 0, "delta": summary["text"], **of_item}
            inner.append({"type": "response.reasoning_summary_text.delta", **delta})
    elif item["type"] == "function_call":
        added = item | {"arguments": "", "status": "in_progress"}
        for half in halves(item["arguments"]):
            inner.append({"type": "response.function_call_arguments.delta", "delta": half, **of_item})
        inner.append({"type": "response.function_call_arguments.done", "arguments": item["arguments"], **of_item})
    elif item["type"] == "message":
        added = item | {"content": [], "status": "in_progress"}
        (part,) = item["content"]
        of_part = of_item | {"content_index": 0}
        inner.append({"type": "response.content_part.added", "part": part | {"text": ""}, **of_part})
        for half in halves(part["text"]):
            inner.append({"type": "response.output_text.delta", "delta": half, "logprobs": [], **of_part})
        inner.append({"type": "response.output_text.done", "text": part["text"], "logprobs": [], **of_part})
        inner.append({"type": "response.content_part.done", "part": part, **of_part})
    return [
        {"type": "response.output_item.added", "item": added},
        *inner,
        {"type": "response.output_item.done", "item": item},
    ]
