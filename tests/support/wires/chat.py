"""Chat completions, as OpenAI and the servers that are compatible with it serve them."""

import json

from openai.types.chat import completion_create_params as params

from tests.support.wires import sdk_types
from tests.support.wires.base import Call, Refusal, Thought, halves, new_id, openai_error

_OPENROUTER = {"provider", "models", "reasoning", "transforms", "plugins", "usage", "cache_control"}
_OTHER_SERVERS = {"top_k", "min_p", "repetition_penalty", "chat_template_kwargs", "thinking"}
EXTENSIONS = {
    "CompletionCreateParamsStreaming": _OPENROUTER | _OTHER_SERVERS,
    "CompletionCreateParamsNonStreaming": _OPENROUTER | _OTHER_SERVERS,
    "ChatCompletionAssistantMessageParam": {"reasoning", "reasoning_content", "reasoning_details", "extra_content"},
    "ChatCompletionMessageFunctionToolCallParam": {"extra_content"},
    "ChatCompletionContentPartTextParam": {"cache_control"},
}
_FINISH_REASONS = {"finished": "stop", "truncated": "length", "filtered": "content_filter"}


class Chat:
    error = staticmethod(openai_error)

    def check(self, body, headers):
        expected = params.CompletionCreateParamsNonStreaming
        if body.get("stream"):
            expected = params.CompletionCreateParamsStreaming
        messages = [_without_thinking(message) for message in body.get("messages", ())]
        sdk_types.check(body | {"messages": messages}, expected, extensions=EXTENSIONS)
        unanswered = []
        for at, message in enumerate(body["messages"]):
            if message["role"] == "tool":
                if message["tool_call_id"] not in unanswered:
                    raise Refusal("A message with role 'tool' must answer a preceding call.", f"messages.{at}")
                unanswered.remove(message["tool_call_id"])
            elif unanswered:
                break
            else:
                unanswered = [call["id"] for call in message.get("tool_calls", ())]
        if unanswered:
            raise Refusal(f"These calls did not have response messages: {unanswered}", "messages")

    def whole(self, reply, body):
        message = {"role": "assistant", "content": None}
        for part in reply.parts:
            if isinstance(part, Thought):
                detail = {"type": "reasoning.text", "text": part.text, "signature": new_id("signature")}
                details = message.setdefault("reasoning_details", [])
                details.append(detail | {"index": len(details)})
            elif isinstance(part, Call):
                function = {"name": part.name, "arguments": json.dumps(part.arguments)}
                call = {"id": new_id("call"), "type": "function", "function": function}
                message.setdefault("tool_calls", []).append(call)
            else:
                message["content"] = (message["content"] or "") + part
        finish_reason = _FINISH_REASONS[reply.ending]
        if reply.has_calls and reply.ending == "finished":
            finish_reason = "tool_calls"
        tokens = reply.tokens
        return {
            "id": new_id("chatcmpl"),
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
            "usage": {
                "prompt_tokens": tokens.input,
                "completion_tokens": tokens.output,
                "total_tokens": tokens.input + tokens.output,
                "prompt_tokens_details": {"cached_tokens": tokens.cached, "cache_write_tokens": tokens.written},
                "completion_tokens_details": {"reasoning_tokens": tokens.reasoning},
            },
        }

    def events(self, whole):
        (choice,) = whole["choices"]
        message = choice["message"]
        deltas = [{"role": "assistant"}]
        deltas += [{"reasoning_details": [detail]} for detail in message.get("reasoning_details", ())]
        deltas += [{"content": half} for half in halves(message["content"] or "")]
        for at, call in enumerate(message.get("tool_calls", ())):
            deltas.append({"tool_calls": [call | {"index": at, "function": call["function"] | {"arguments": ""}}]})
            for half in halves(call["function"]["arguments"]):
                deltas.append({"tool_calls": [{"index": at, "function": {"arguments": half}}]})
        chunk = whole | {"object": "chat.completion.chunk", "usage": None}
        for delta in deltas:
            yield chunk | {"choices": [{"index": 0, "delta": delta}]}
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        yield chunk | {"choices": [], "usage": whole["usage"]}

    def with_novelties(self, whole):
        (choice,) = whole["choices"]
        return whole | {"novelty": [1], "choices": [choice | {"message": choice["message"] | {"novelty": {}}}]}

    def error_event(self, message):
        return openai_error(500, message)


def _without_thinking(message):
    """Mistral takes its reasoning back as a part of the content, of a type that OpenAI does not have."""
    if message.get("role") != "assistant" or not isinstance(message.get("content"), list):
        return message
    return message | {"content": [part for part in message["content"] if part.get("type") != "thinking"]}
