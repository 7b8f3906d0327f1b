"""The same scenarios through every door."""

import html
import http.client
import json
import uuid
from dataclasses import dataclass

import pytest
from django.utils.html import strip_tags

from tests.hubsite.consumers.test_sockets import open_socket
from tests.support import wait_for
from tests.support.process import events
from tests.support.upstream import HANG, delta, error, say, stream


@dataclass
class Seen:
    text: str = ""
    cut: bool = False
    refused: str = ""


# All that a caller gets of a reply that was cut off, if it is sent whole in a protocol that has no place for a part.
BAD_GATEWAY = Seen(refused="bad_gateway")


class HttpDoor:
    def __init__(self, server, streamed):
        self.server, self.streamed, self.user = server, streamed, uuid.uuid4().hex

    def send(self, agent, message, key="main"):
        headers = {"X-Hub-User": self.user} if key == "daily" else {}
        response = self.server.post(*self.request(agent, message), key, headers=headers, stream=True)
        if response.status_code in (403, 429):
            assert response.json()["error"]
            assert response.status_code == 403 or int(response.headers["Retry-After"]) > 0
            return Seen(refused={403: "forbidden", 429: "rate_limited"}[response.status_code])
        if response.status_code == 502:
            assert response.json()["error"]
            return BAD_GATEWAY
        assert response.headers["X-Hub-Decision"]
        return self.read_stream(list(events(response))) if self.streamed else self.read(response.json())

    def begin(self, agent, message):
        path, body = self.request(agent, message)
        connection = http.client.HTTPConnection("127.0.0.1", self.server.port)
        connection.request("POST", path, json.dumps(body), {"Authorization": f"Bearer {self.server.keys['main']}"})
        return connection


class Native(HttpDoor):
    def request(self, agent, message):
        return "/api/chat", {"message": message, "agent": agent, "stream": self.streamed}

    def read(self, body):
        return Seen(body["response"], bool(body["error"]))

    def read_stream(self, received):
        return Seen("".join(data["text"] for name, data in received if name == "text"), "error" in dict(received))


class OpenAI(HttpDoor):
    def request(self, agent, message):
        messages = [{"role": "user", "content": message}]
        return "/v1/chat/completions", {"model": agent, "messages": messages, "stream": self.streamed}

    def read(self, body):
        return Seen(body["choices"][0]["message"]["content"])

    def read_stream(self, received):
        *chunks, last = [data for _, data in received]
        return Seen("".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks), last != "[DONE]")


class Responses(HttpDoor):
    def request(self, agent, message):
        return "/v1/responses", {"model": agent, "input": message, "stream": self.streamed}

    def read(self, body):
        return Seen(body["output"][0]["content"][0]["text"])

    def read_stream(self, received):
        text = "".join(data["delta"] for name, data in received if name == "response.output_text.delta")
        return Seen(text, received[-1][0] != "response.completed")


class AiQuery(HttpDoor):
    def request(self, agent, message):
        return f"/agent/{agent}" + "/chat?stream=true" * self.streamed, {"action": "chat", "message": message}

    def read(self, body):
        return Seen(body["response"])

    def read_stream(self, received):
        return Seen("".join(data for name, data in received if name == "chunk"), received[-1][0] != "end")


class ChatPage:
    def __init__(self, server, sessions):
        self.server, self.sessions = server, sessions

    def send(self, agent, message, key="main"):
        with self.begin(agent, message, key) as socket:
            while (frame := json.loads(socket.recv(10)))["type"] not in ("done", "error"):
                pass
        if frame["type"] == "error":
            return Seen(refused=frame["code"])
        text = frame["html"].partition('<div class="markdown">')[2].partition("</div>")[0]
        return Seen(html.unescape(strip_tags(text)).strip(), "notice bad" in frame["html"])

    def begin(self, agent, message, key="main"):
        socket = open_socket(self.server, "/ws/chat/", self.sessions[key]).__enter__()
        socket.send(json.dumps({"type": "send", "message": message, "agent": agent}))
        return socket


@pytest.fixture(scope="module")
def sessions(served):
    """Users whose groups allow what the keys of the same names do."""
    script = """
password = User.objects.get(username="teammate").password
for name, limits in {"narrow": {"agents": ["echo", "alone"]}, "daily": {"rate": "1/day"}}.items():
    group = Allowance.objects.create(group=Group.objects.create(name=name), **limits).group
    User.objects.create(username=name, password=password).groups.add(group)
"""
    served.run("shell", "-c", script)
    return {"main": served.sign_in("teammate"), "narrow": served.sign_in("narrow"), "daily": served.sign_in("daily")}


HTTP_DOORS = (Native, OpenAI, Responses, AiQuery)
DOORS = {f"{kind.__name__}-{how}": (kind, how) for kind in HTTP_DOORS for how in ("whole", "streamed")}


@pytest.fixture(params=[*DOORS, "ChatPage"])
def door(request, server):
    if request.param == "ChatPage":
        return ChatPage(server, request.getfixturevalue("sessions"))
    kind, how = DOORS[request.param]
    return kind(server, how == "streamed")


def outcomes(server, message):
    return [row[0] for row in server.query("select outcome from routing_decision where message = ?", message)]


@pytest.mark.parametrize(
    ("script", "text", "outcome"),
    [
        (say("One", 0.01, " two"), "One two", "answered"),
        (error(500), "echo: {}", "rerouted"),
    ],
    ids=["success", "stand-in"],
)
def test_a_reply(server, provider, door, script, text, outcome):
    provider.script("shaky", script)
    seen = door.send("shaky", message := uuid.uuid4().hex)
    assert seen == Seen(text.format(message))
    assert outcomes(server, message) == [outcome]


def test_a_reply_that_is_cut_off(server, provider, door):
    provider.script("shaky", stream(delta("Half")))
    seen = door.send("shaky", message := uuid.uuid4().hex)
    if isinstance(door, OpenAI | Responses | AiQuery) and not door.streamed:
        assert seen == BAD_GATEWAY
    else:
        assert seen == Seen("Half", cut=True)
    logged = server.query("select outcome, response from routing_decision where message = ?", message)
    assert logged == [("failed", "Half")]


def test_a_caller_who_gives_up(server, provider, door):
    provider.script("alone", stream(delta("So far"), HANG))
    connection = door.begin("alone", message := uuid.uuid4().hex)
    call = wait_for(lambda: provider.calls("alone"))[0]
    if isinstance(door, ChatPage):  # a page that only goes away can come back for its reply
        connection.send(json.dumps({"type": "stop"}))
    connection.close()
    wait_for(lambda: call.hung_up)
    assert wait_for(lambda: outcomes(server, message)) == ["cancelled"]


def test_a_limit(door):
    assert [door.send("echo", "hi", "daily").refused for _ in range(2)] == ["", "rate_limited"]


def test_a_forbidden_agent(provider, door):
    assert [door.send(agent, "hi", "narrow").refused for agent in ("echo", "poet")] == ["", "forbidden"]
    assert provider.calls("poet") == []
