"""Writes a reply as the Responses API has it: one object, or the events that build that object up."""

import time
from dataclasses import dataclass
from typing import Any

from agents.client_tools import ClientCall
from hubsite.doors import responses_ids
from hubsite.doors.openai_common import answering_model, finish_reason, usage_of
from hubsite.doors.openai_tools import ToolOffer
from hubsite.doors.responses_request import ResponseRequest
from hubsite.http.context import HttpContext
from routing.errors import Rejected
from routing.request.draft import DecisionDraft

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}

Json = dict[str, Any]


@dataclass(frozen=True)
class ResponseObject:
    """This gives the object for one request, at each stage of its reply."""

    body: ResponseRequest
    offer: ToolOffer
    draft: DecisionDraft

    def begun(self) -> Json:
        body, draft = self.body, self.draft
        # A response may be stored for its Idempotency-Key, and no secret may.
        has_secret = draft.secrets.are_in(body.instructions or "")
        return {
            "id": responses_ids.response_id(draft.id, stored=body.store is not False),
            "object": "response",
            "created_at": int(draft.began.timestamp()),
            "status": "in_progress",
            "model": answering_model(draft, body.model),
            "output": [],
            "error": None,
            "incomplete_details": None,
            "usage": None,
            "instructions": None if has_secret else body.instructions,
            "previous_response_id": body.previous_response_id,
            "store": body.store is not False,
            "temperature": body.temperature,
            "top_p": body.top_p,
            "max_output_tokens": body.max_output_tokens,
            "text": {"format": {"type": body.text_format.type, **body.text_format.fields()}},
            **self._tool_fields(),
        }

    def ended(self, text: str) -> Json:
        reason = _INCOMPLETE.get(finish_reason(self.draft))
        status = "incomplete" if reason else "completed"
        output = [self._call(number, call) for number, call in enumerate(self.draft.client_calls)]
        if text or not output:
            output.insert(0, self.message(status, text))
        response = self.begun() | {"status": status, "output": output, "usage": self._usage()}
        if reason:
            return response | {"incomplete_details": {"reason": reason}}
        return response | {"completed_at": int(time.time())}

    def failed(self, text: str, error: Rejected) -> Json:
        return self.begun() | {
            "status": "failed",
            "output": [self.message("incomplete", text)],
            "usage": self._usage(),
            "error": {"code": "server_error", "message": str(error)},
        }

    def message(self, status: str, text: str) -> Json:
        return {
            "type": "message",
            "id": responses_ids.message_id(self.draft.id),
            "role": "assistant",
            "status": status,
            "content": [{"type": "output_text", "text": text, "annotations": [], "logprobs": []}],
        }

    def _call(self, number: int, call: ClientCall) -> Json:
        return {
            "type": "function_call",
            "id": responses_ids.call_item_id(self.draft.id, number),
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
            "status": "completed",
        }

    def _tool_fields(self) -> Json:
        tools = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
                "strict": tool.strict,
            }
            for tool in self.offer.tools
        ]
        choice = "none" if self.body.tool_choice == "none" else self.offer.parameters.get("tool_choice", "auto")
        if isinstance(choice, dict):
            choice = {"type": "function", **choice["function"]}
        return {
            "tools": tools,
            "tool_choice": choice,
            "parallel_tool_calls": self.body.parallel_tool_calls is not False,
        }

    def _usage(self) -> Json:
        usage = usage_of(self.draft, "input_tokens", "output_tokens")
        return usage | {"output_tokens_details": {"reasoning_tokens": 0}}


class ResponseEvents:
    """This queues a stream's events, in order and numbered. Making it queues the first two."""

    def __init__(self, http: HttpContext, response: ResponseObject) -> None:
        self._http = http
        self._response = response
        self._count = 0
        self._pieces: list[str] = []
        # A reply has at most one message, which comes before its calls and has one part.
        self._in_text = {"item_id": responses_ids.message_id(response.draft.id), "output_index": 0, "content_index": 0}
        begun = response.begun()
        self._send("created", response=begun)
        self._send("in_progress", response=begun)

    def add_text(self, piece: str) -> None:
        if not self._pieces:
            self._open_message()
        self._pieces.append(piece)
        self._send("output_text.delta", **self._in_text, delta=piece, logprobs=[])

    def end(self, response: Json) -> None:
        """Close the message, send each call whole, and end with the response under the name of its status."""
        for index, item in enumerate(response["output"]):
            if item["type"] == "message":
                self._close_text(item["content"][0])
            else:
                self._send_call(index, item)
            self._send("output_item.done", output_index=index, item=item)
        self._send(response["status"], response=response)

    def fail(self, error: Rejected) -> None:
        self.end(self._response.failed("".join(self._pieces), error))

    def _open_message(self) -> None:
        message = self._response.message("in_progress", "")
        self._send("output_item.added", output_index=0, item=message | {"content": []})
        self._send("content_part.added", **self._in_text, part=message["content"][0])

    def _close_text(self, part: Json) -> None:
        if not self._pieces:
            self._open_message()
        self._send("output_text.done", **self._in_text, text=part["text"], logprobs=[])
        self._send("content_part.done", **self._in_text, part=part)

    def _send_call(self, index: int, call: Json) -> None:
        place = {"item_id": call["id"], "output_index": index}
        self._send("output_item.added", output_index=index, item=call | {"arguments": "", "status": "in_progress"})
        self._send("function_call_arguments.delta", **place, delta=call["arguments"])
        self._send("function_call_arguments.done", **place, name=call["name"], arguments=call["arguments"])

    def _send(self, kind: str, /, **fields: Any) -> None:
        name = f"response.{kind}"
        self._http.event({"type": name, "sequence_number": self._count, **fields}, name)
        self._count += 1
