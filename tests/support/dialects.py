"""Strict modes for the scripted provider. Each answers 400 where its provider is documented or reported to.

Asked a question with tools on offer, each model calls `search`, then `calc`, and then answers. As the router it
chooses the first agent.
"""

import json

from tests.support.upstream import USAGE, delta, stream, whole

ANSWER = "Six times seven is 42."
THOUGHT = "a private thought"
CALLS = [("search", {"query": "circuit breaker"}), ("calc", {"op": "multiply", "a": 6, "b": 7})]
DONE = b"data: [DONE]\n\n"


def bad_request(message, param=None, status=400):
    return whole({"error": {"message": message, "type": "invalid_request_error", "param": param}}, status)


def this_turn(messages):
    """The assistant's messages since the user last spoke."""
    asked = max(at for at, message in enumerate(messages) if message["role"] == "user")
    return [message for message in messages[asked:] if message["role"] == "assistant"]


class Dialect:
    # The members that an assistant message may have beside the usual ones.
    message_fields = ()

    def __init__(self):
        self.refused, self._issued = 0, 0

    async def __call__(self, request):
        body = await request.json()
        refusal = self._check_protocol(body) or self.check(body)
        self.refused += bool(refusal)
        return await (refusal or self._answer(body))(request)

    def check(self, body):
        return None

    def reasoning(self, call_id):
        """The chunks that come before a call or the answer."""
        return []

    def call(self, call_id, name, arguments):
        head = {"index": 0, "id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
        tails = [{"index": 0, "function": {"arguments": piece}} for piece in (arguments[:5], arguments[5:])]
        return [*(delta(tool_calls=[each]) for each in (head, *tails)), delta(finish_reason="tool_calls")]

    def text(self, text):
        return [delta(text[:4]), delta(text[4:], "stop")]

    def _answer(self, body):
        self._issued += 1
        call_id, step = f"call{self._issued:05}", len(this_turn(body["messages"]))
        if "You route a user's message" in body["messages"][0]["content"]:
            first = body["messages"][0]["content"].partition("Agents:\n- ")[2].partition(":")[0]
            chunks = self.text(json.dumps({"reasoning": "It suits.", "agent": first, "confidence": 0.9, "parts": []}))
        elif body.get("tools") and step < len(CALLS):
            chunks = self.call(call_id, CALLS[step][0], json.dumps(CALLS[step][1]))
        else:
            chunks = self.text(ANSWER)
        return stream(*self.reasoning(call_id), *chunks, {"choices": [], "usage": USAGE}, DONE)

    def _check_protocol(self, body):
        for tool in body.get("tools", ()):
            if "properties" not in tool["function"]["parameters"]:
                return bad_request("Invalid schema for function: object schema missing properties.", "tools")
        messages = body["messages"]
        for at, message in enumerate(messages):
            known = {"role", "content", "tool_calls", "tool_call_id", *self.message_fields}
            for name in message.keys() - known:
                return bad_request(f"messages.{at}: property '{name}' is unsupported")
            wanted = [call["id"] for call in message.get("tool_calls", ())]
            if [each.get("tool_call_id") for each in messages[at + 1 : at + 1 + len(wanted)]] != wanted:
                return bad_request("An assistant message with 'tool_calls' must be followed by tool messages.")
        return None


class OpenAIReasoning(Dialect):
    def check(self, body):
        if "max_tokens" in body:
            said = "Unsupported parameter: 'max_tokens' is not supported with this model."
            return bad_request(f"{said} Use 'max_completion_tokens' instead.", "max_tokens")
        if body.get("temperature", 1) != 1:
            return bad_request("Unsupported value: only the default (1) value is supported.", "temperature")
        return None


class Claude(Dialect):
    def check(self, body):
        if "temperature" in body:
            return bad_request("`temperature` is deprecated for this model.")
        return None


class DeepSeek(Dialect):
    message_fields = ("reasoning_content",)

    def check(self, body):
        if body.get("response_format", {}).get("type") == "json_schema":
            return bad_request("This response_format type is unavailable now")
        for message in body["messages"] if body.get("tools") else ():
            calls = message.get("tool_calls", [{"id": ""}])
            issued = f"{THOUGHT} {calls[0]['id']}" if calls[0]["id"].startswith("call") else None
            given = message.get("reasoning_content")
            if message["role"] == "assistant" and (not given or issued not in (None, given)):
                return bad_request("The `reasoning_content` in the thinking mode must be passed back to the API.")
        return None

    def reasoning(self, call_id):
        return [delta(reasoning_content=piece) for piece in ("", THOUGHT, f" {call_id}")]


class OpenRouter(Dialect):
    message_fields = ("reasoning_details",)

    def check(self, body):
        if body.get("provider", {}).get("require_parameters") and "temperature" in body:
            return whole({"error": {"code": 404, "message": "No endpoints found that can handle the request."}}, 404)
        for message in this_turn(body["messages"]):
            call_id = message["tool_calls"][0]["id"]
            signed = {"type": "reasoning.text", "index": 0, "text": THOUGHT, "signature": f"sig-{call_id}"}
            if message.get("reasoning_details") != [signed, self._encrypted(call_id)]:
                raw = json.dumps({"error": {"message": "Invalid `signature` in `thinking` block"}})
                return whole({"error": {"code": 400, "message": "Provider error", "metadata": {"raw": raw}}}, 400)
        return None

    def reasoning(self, call_id):
        pieces = [{"text": THOUGHT[:5], "signature": ""}, {"text": THOUGHT[5:]}, {"signature": f"sig-{call_id}"}]
        details = [{"type": "reasoning.text", "index": 0, **piece} for piece in pieces] + [self._encrypted(call_id)]
        return [b": PROCESSING\n\n", *(delta("", reasoning=d.get("text"), reasoning_details=[d]) for d in details)]

    def _encrypted(self, call_id):
        return {"type": "reasoning.encrypted", "index": 0, "id": call_id, "data": "b3BhcXVl"}


class Gemini(Dialect):
    def check(self, body):
        for message in this_turn(body["messages"]):
            (call,) = message["tool_calls"]
            if call.get("extra_content") != self._signature(call["id"]):
                return whole([{"error": {"code": 400, "message": "Function call is missing a thought_signature"}}], 400)
        return None

    def call(self, call_id, name, arguments):
        function = {"name": name, "arguments": arguments}
        call = {"id": call_id, "function": function, "extra_content": self._signature(call_id)}
        return [delta(tool_calls=[call]), delta(finish_reason="stop")]

    def _signature(self, call_id):
        return {"google": {"thought_signature": f"{THOUGHT} {call_id}"}}


class Mistral(Dialect):
    def check(self, body):
        for name in body.keys() & {"stream_options", "max_completion_tokens"}:
            problem = {"type": "extra_forbidden", "loc": ["body", name], "msg": "Extra inputs are not permitted"}
            return whole({"object": "error", "message": {"detail": [problem | {"input": body}]}}, 422)
        for call in (call for message in body["messages"] for call in message.get("tool_calls", ())):
            if not (len(call["id"]) == 9 and call["id"].isalnum()):
                return bad_request("Tool call id must be a-z, A-Z, 0-9, with a length of 9.")
        return None

    def reasoning(self, call_id):
        return [delta([{"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]}])]

    def text(self, text):
        return [delta([{"type": "text", "text": text[:4]}]), delta(text[4:], "stop")]


class ThinkTags(Dialect):
    """A server with no parser for its model's reasoning, and no finish_reason."""

    def reasoning(self, call_id):
        return [delta(piece) for piece in ("<th", f"ink>{THOUGHT}</", "think>", "\n\n")]

    def text(self, text):
        return [delta(text, "")]


class SendsWhatItRefuses(Dialect):
    def reasoning(self, call_id):
        return [delta(reasoning=THOUGHT)]


DIALECTS = [
    *(OpenAIReasoning, Claude, DeepSeek, OpenRouter, Gemini, Mistral),
    *(ThinkTags, SendsWhatItRefuses),
]
