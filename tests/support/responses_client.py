"""Calls a hub's Responses door, and holds all that comes back to the SDK's own types."""

from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support.process import events

_EVENT = TypeAdapter(ResponseStreamEvent)

WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object", "properties": {"city": {}}}}


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def result_of(call, output):
    return {"type": "function_call_output", "call_id": call.call_id, "output": output}


def post(server, given, model="auto", key="main", headers=None, **fields):
    return server.post("/v1/responses", {"model": model, "input": given, **fields}, key, headers=headers)


def checked_events(raw):
    assert raw.status_code == 200, raw.text
    received = list(events(raw))
    assert [(data["type"], data["sequence_number"]) for _, data in received] == [
        (name, number) for number, (name, _) in enumerate(received)
    ]
    return [_EVENT.validate_python(data, strict=True) for _, data in received]


def respond(server, given, model="auto", *, after=None, **options):
    """Return the response, from the last event if it was streamed."""
    raw = post(server, given, model, previous_response_id=after and after.id, **options)
    if options.get("stream"):
        return checked_events(raw)[-1].response
    assert raw.status_code == 200, raw.text
    return Response.model_validate(raw.json(), strict=True)
