import json
import os
import re
import socket
import sqlite3
import uuid
from pathlib import Path

import openai
import pytest

from tests.support import wait_for
from tests.support.files import MP3, attached, data_url, encoded, files_sent_to, png
from tests.support.process import HubProcess, events
from tests.support.upstream import call_tools, delta, error, say

MB = 2**20
ZIP = b"PK\x03\x04"
NOTE = attached("note.txt", "text/plain", b"a note")
SONG = attached("a.mp3", "audio/mpeg", MP3)


def picture_part(data):
    return {"type": "image_url", "image_url": {"url": data_url(data)}}


def complete(hub, *messages, **more):
    client = openai.OpenAI(base_url=f"{hub.url}/v1", api_key=hub.keys["main"], max_retries=0)
    return client.chat.completions.create(model="auto", messages=list(messages), **more)


def holding(hub, marker):
    return [path for path in hub.data.rglob("*") if path.is_file() and marker in path.read_bytes()]


def test_a_model_gets_a_picture_and_a_pdf_and_gets_them_again_with_a_follow_up(hub, provider):
    first = hub.chat("look at these", files=[attached(), attached("a.pdf", "application/pdf", b"%PDF")])
    hub.chat("look again", conversation=first["conversation"])
    sent, follow_up = provider.calls("eyes")
    assert files_sent_to(sent) == files_sent_to(follow_up) == [png(), b"%PDF"]
    assert sent.body["messages"][0]["content"][2]["file"]["filename"] == "a.pdf"


def test_an_earlier_file_is_a_note_to_an_agent_that_cannot_take_it(hub, provider):
    first = hub.chat("look", files=[attached()])
    hub.chat("blind", conversation=first["conversation"])
    assert provider.calls("blind")[0].body["messages"][0]["content"] == (
        "look\n[File: shot.png (image/png). You cannot open files of this type, and have not seen it.]"
    )


@pytest.mark.parametrize("fields", [{}, {"agent": "blind"}])
def test_the_caller_is_told_when_the_best_agent_cannot_take_a_file(hub, provider, fields):
    reply = hub.chat("blind", files=[attached()], **fields)
    assert reply["outcome"] == "refused"
    assert "`blind` would answer this, but it can't take `shot.png` (image/png)" in reply["response"]
    assert "`eyes`" in reply["response"]
    assert not provider.calls("blind")


def test_another_agent_that_suits_the_text_takes_the_file_and_says_so(hub):
    reply = hub.chat("echo look", files=[attached()])
    assert reply["response"] == "`echo` can't take `shot.png` (image/png), so `eyes` answers.\n\neyes speaking"


def test_a_file_alone_goes_to_the_conversations_agent_or_one_that_accepts_it(hub):
    assert hub.chat("", files=[attached()])["agent"] == "eyes"
    alone = hub.post("/api/chat", {"files": [NOTE]}).json()
    assert (alone["agent"], alone["response"], len(alone["files"])) == ("mirror", "", 1)
    again = hub.chat("mirror", conversation=alone["conversation"])
    assert again["response"] == "mirror | earlier: note.txt, copy of note.txt"
    assert hub.chat(" ", conversation=alone["conversation"], files=[NOTE])["stage"] == "follow_up"
    assert "No agent here can take" in hub.chat("", files=[SONG])["response"]


def test_a_file_that_the_agent_cannot_take_is_named_and_the_others_reach_it(hub, provider):
    reply = hub.chat("look", files=[NOTE, attached()])
    assert reply["response"] == (
        "`eyes` can't take `note.txt` (text/plain), so this reply goes on without it. "
        "To use it, choose `mirror`, which can.\n\neyes speaking"
    )
    assert files_sent_to(provider.calls("eyes")[0]) == [png()]
    assert "earlier: note.txt" in hub.chat("mirror", conversation=reply["conversation"])["response"]


def test_files_alone_go_to_the_agent_that_takes_most_of_them(hub):
    reply = hub.chat("", files=[attached(), NOTE, NOTE])
    assert (reply["agent"], len(reply["files"])) == ("mirror", 2)
    assert "`mirror` can't take `shot.png`" in reply["response"]
    with_a_song = hub.chat("", files=[attached(), SONG])
    assert with_a_song["response"].startswith("No agent here can take `a.mp3` (audio/mpeg), so this reply goes on")


def test_a_reply_in_a_set_format_is_refused_if_it_would_have_to_leave_out_a_file(hub, provider):
    note = {"type": "file", "file": {"filename": "a.txt", "file_data": data_url(b"a note", "text/plain")}}
    asked = {"role": "user", "content": [{"type": "text", "text": "look"}, picture_part(png()), note]}
    reply = complete(hub, asked, response_format={"type": "json_object"})
    assert "can't take `a.txt`" in reply.choices[0].message.content
    assert not provider.calls("eyes")


def test_a_picture_that_is_called_something_else_reaches_a_model_as_what_it_is(hub, provider):
    hub.chat("look", files=[attached("shot.jpg", "image/jpeg")])
    mislabelled = {"type": "image_url", "image_url": {"url": data_url(png(), "image/jpeg")}}
    complete(hub, {"role": "user", "content": [mislabelled]})
    assert [data_url(png()) in json.dumps(call.body) for call in provider.calls("eyes")] == [True, True]


def test_a_stand_in_that_would_not_see_the_file_does_not_answer(hub, provider):
    provider.script("eyes", error(500))
    assert hub.chat("look", files=[attached()])["outcome"] == "unavailable"
    assert hub.chat("look")["agent"] == "echo"


def test_a_file_is_its_callers_alone(hub):
    [file] = hub.chat("mirror", files=[NOTE])["files"]
    assert (file["name"], file["media_type"]) == ("copy of note.txt", "text/plain")
    assert hub.get(file["url"]).content == b"a note"
    assert [hub.get(file["url"], key).status_code for key in ("other", "admin", None)] == [404, 404, 401]
    assert hub.sign_in("owner").get(hub.url + file["url"]).status_code == 404


def test_a_matched_end_user_can_follow_the_link_in_their_browser(hub):
    [file] = hub.chat("mirror", "front", user="teammate", files=[NOTE])["files"]
    assert hub.sign_in("teammate").get(hub.url + file["url"]).content == b"a note"
    assert hub.sign_in("outsider").get(hub.url + file["url"]).status_code == 404
    assert hub.get(file["url"], "front", headers={"X-Hub-User": "outsider"}).status_code == 404


@pytest.mark.parametrize("media_type", ["text/html", "image/svg+xml", "text/javascript"])
def test_what_a_browser_could_run_is_served_as_plain_bytes(hub, media_type):
    [file] = hub.chat("mirror", files=[attached('a"\r\nX-Evil: 1 é', media_type, b"<script>")])["files"]
    headers = hub.get(file["url"]).headers
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["Content-Disposition"].startswith("attachment; ")
    assert headers["Content-Security-Policy"].startswith("sandbox")
    assert "X-Evil" not in headers


def test_base64_is_read_as_people_really_make_it(hub):
    data = ZIP + os.urandom(600_001)
    plain = encoded(data)
    wrapped = "\r\n".join(plain[at : at + 76] for at in range(0, len(plain), 76))
    for text in (wrapped, plain.replace("+", "-").replace("/", "_").rstrip("="), data_url(data, "application/zip")):
        [file] = hub.chat("mirror", files=[{"name": "C:\\work\\a.zip", "data": text}])["files"]
        assert (file["name"], hub.get(file["url"]).content) == ("copy of a.zip", data)


@pytest.mark.parametrize(
    ("files", "status", "words"),
    [
        ([NOTE | {"data": "not base64!"}], 400, "files[0].data: is not valid base64"),
        ([NOTE | {"data": "http://127.0.0.1:1/a.png"}], 400, "fetches none"),
        ([NOTE] * 11, 413, "may have 10"),
    ],
)
def test_a_bad_file_gets_a_clear_error(hub, files, status, words):
    response = hub.post("/api/chat", {"message": "mirror", "files": files})
    assert (response.status_code, words in response.json()["error"]["message"]) == (status, True)


def test_twenty_megabytes_go_in_and_come_back_and_one_byte_more_does_not(hub):
    data = ZIP + os.urandom(20 * MB - len(ZIP))
    body = {"message": "mirror", "files": [attached("a.zip", "application/zip", data)]}
    first, again = (hub.post("/api/chat", body, headers={"Idempotency-Key": "large"}) for _ in range(2))
    assert hub.get(first.json()["files"][0]["url"]).content == data
    assert again.headers["Idempotent-Replayed"] == "true"
    refused = hub.post("/api/chat", {"files": [attached("a.zip", "application/zip", data + b"!")]})
    assert (refused.status_code, "limit of 20 MB" in refused.text) == (413, True)


def test_a_large_picture_reaches_a_model_in_a_chunked_request(hub, provider):
    data = png() + os.urandom(3 * MB)
    body = json.dumps({"messages": [{"role": "user", "content": [picture_part(data)]}]}).encode()
    pieces = (body[at : at + 50_000] for at in range(0, len(body), 50_000))
    assert hub.post("/v1/chat/completions", data=pieces).status_code == 200
    assert files_sent_to(provider.calls("eyes")[0]) == [data]


@pytest.mark.parametrize(
    ("path", "key", "megabytes"),
    [("/api/chat", "", 3), ("/api/chat", "wrong", 3), ("/api/route", "main", 3), ("/api/chat", "main", 60)],
)
def test_a_body_that_is_too_large_for_its_caller_is_refused_before_it_is_sent(hub, path, key, megabytes):
    authorization = f"Authorization: Bearer {hub.keys.get(key, key)}\r\n" if key else ""
    with socket.create_connection(("127.0.0.1", hub.port), timeout=10) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\n{authorization}Content-Length: {megabytes * MB}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(1000).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize("extra", [[0] * 3 * MB, "a" * 3 * MB], ids=["values", "text"])
def test_only_files_may_make_a_body_large(hub, extra):
    body = {"messages": [{"role": "user", "content": "echo"}], "extra": extra}
    assert hub.post("/v1/chat/completions", body).status_code == 413


def test_a_file_past_the_limits_of_a_reply_is_named_and_left_out(hub):
    reply = hub.chat(json.dumps([1, 20 * MB + 1]), agent="printer")
    assert (reply["outcome"], [file["name"] for file in reply["files"]]) == ("answered", ["page.bin"])
    assert reply["response"] == "`page.bin` was left out, because it is larger than 20 MB."


def test_a_front_ends_chat_goes_on_after_a_picture_and_after_one_that_was_refused(hub, provider):
    shown = {"role": "user", "content": [{"type": "text", "text": "look"}, picture_part(png())]}
    linked = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": f"{provider.root}/spy"}}]}
    answer = {"role": "assistant", "content": complete(hub, shown).choices[0].message.content}
    with pytest.raises(openai.BadRequestError, match="fetches none"):
        complete(hub, shown, answer, linked)
    complete(hub, shown, answer, linked, {"role": "user", "content": "look once more"})
    assert files_sent_to(provider.calls("eyes")[1]) == [png()]
    assert "no longer available" in provider.calls("eyes")[1].body["messages"][-1]["content"]
    assert complete(hub, shown, answer, {"role": "user", "content": "echo it"}).model == "echo"


def test_a_picture_that_a_model_makes_comes_inline_and_as_a_link(hub, provider):
    provider.script("eyes", say("Here.", delta(images=[picture_part(png(7))])))
    message = complete(hub, {"role": "user", "content": "look"}).choices[0].message
    assert message.content == f"Here.\n\n[`image.png`]({hub.url}{message.files[0]['url']})"
    assert message.images == [picture_part(png(7))]
    chunks = complete(hub, {"role": "user", "content": "look"}, stream=True)
    assert [picture_part(png(7))] in [getattr(chunk.choices[0].delta, "images", None) for chunk in chunks]
    streamed = dict(events(hub.post("/api/chat", {"message": "look", "stream": True}, stream=True)))
    assert hub.get(streamed["done"]["files"][0]["url"]).content == png(7)


def test_continuing_a_reply_asks_its_model_for_more_and_runs_no_other_agent_again(hub, provider):
    provider.script("blind", say("One, two"), say(", three"), say("Next"))
    asked = {"role": "user", "content": f"blind {uuid.uuid4()}"}
    complete(hub, asked)
    more = complete(hub, asked, {"role": "assistant", "content": "One, two"})
    assert (more.model, more.choices[0].message.content) == ("blind", ", three")
    assert [each["role"] for each in provider.calls("blind")[1].body["messages"]] == ["user", "assistant", "user"]
    complete(hub, asked, {"role": "assistant", "content": "One, two, three"}, {"role": "user", "content": "blind"})
    assert len({each["conversation"] for each in hub.get("/api/decisions", "admin").json()["items"][:3]}) == 1

    done = complete(hub, {"role": "user", "content": "echo"}, {"role": "assistant", "content": "echo: echo"})
    assert "That reply is complete" in done.choices[0].message.content


def test_a_tools_picture_reaches_the_caller_and_a_model_that_accepts_it(hub, provider):
    provider.script("camera", call_tools(("snapshot", {"shade": 3})), say("A dark square."))
    [file] = hub.chat("Take one", agent="camera")["files"]
    assert [hub.get(file["url"]).content] == files_sent_to(provider.calls("camera")[1]) == [png(3)]
    direct = hub.post("/api/tools/snapshot", {"args": {"shade": 4}}).json()
    assert hub.get(direct["files"][0]["url"]).content == png(4)


def test_a_tools_picture_comes_after_an_approval_too(hub):
    [approval] = hub.chat(json.dumps(["snapshot", {"shade": 200}]), agent="caller")["approvals"]
    hub.post(f"/api/approvals/{approval}/approve", key="admin").raise_for_status()
    assert hub.get(hub.get(f"/api/approvals/{approval}").json()["files"][0]["url"]).content == png(200)
    wait_for(lambda: "snapshot.png" in str(hub.query("select parts from routing_exchange where not typed")))


def downloads(hub, text):
    links = re.findall(r"\[`(.+?)`\]\(http://[^/]+(/api/files/.+?)\)", text)
    return [(name, hub.get(path).content) for name, path in links]


def test_files_that_come_after_an_approval_reach_a_client_that_reads_only_text(hub):
    def say_to_photographer(text):
        body = {"model": "photographer", "messages": [{"role": "user", "content": text}]}
        return hub.post("/v1/chat/completions", body, headers={"X-Hub-Conversation": "studio"}).json()

    say_to_photographer("go")
    [waiting] = hub.get("/api/approvals?status=pending").json()["items"]
    hub.post(f"/api/approvals/{waiting['id']}/approve", key="admin").raise_for_status()
    reply = wait_for(lambda: hub.get(f"/api/approvals/{waiting['id']}").json()["reply"])
    assert downloads(hub, reply) == [("receipt.txt", b"paid")]

    news, later = (say_to_photographer("and?")["choices"][0]["message"]["content"] for _ in range(2))
    assert downloads(hub, news) == [("receipt.txt", b"paid"), ("snapshot.png", png(200))]
    assert (news.startswith("Developed."), news.endswith("Ready."), later) == (True, True, "Ready.")


def test_an_unlogged_file_serves_its_conversation_and_is_written_nowhere(hub):
    marker = uuid.uuid4().hex
    first = hub.chat("", agent="discreet", files=[attached(f"{marker}.txt", "text/plain", marker.encode())])
    assert hub.get(first["files"][0]["url"]).text == marker
    assert hub.get(first["files"][0]["url"], "other").status_code == 404
    assert (
        f"earlier: {marker}.txt" in hub.chat("and?", agent="discreet", conversation=first["conversation"])["response"]
    )
    assert holding(hub, marker.encode()) == []
    assert marker not in str([hub.query(f"select * from routing_{name}") for name in ("exchange", "decision")])


def test_deleting_a_conversation_and_erasing_a_person_remove_their_files(hub):
    def send(user):
        marker = uuid.uuid4().hex.encode()
        body = {"message": "mirror", "files": [attached("a.txt", "text/plain", marker)], "conversation": "c"}
        hub.post("/api/chat", body, "front", headers={"X-Hub-User": user}).raise_for_status()
        return marker

    deleted, erased, kept = map(send, ("u1", "u2", "u3"))
    hub.request("DELETE", "/agent/auto", key="front", headers={"X-Hub-User": "u1", "X-Hub-Conversation": "c"})
    hub.run("erase", "u2")
    assert [len(holding(hub, marker)) for marker in (deleted, erased, kept)] == [0, 0, 2]


@pytest.mark.own_database
def test_ask_sends_a_file_that_a_backup_keeps_and_pruning_removes(hub, tmp_path):
    marker = uuid.uuid4().hex.encode()
    original, restored = HubProcess(tmp_path), HubProcess(tmp_path / "restored")
    original.run("apply", hub.folder / "hub.yaml")
    (tmp_path / "a.txt").write_bytes(marker)
    saved = original.run("ask", "--file", "a.txt", TMPDIR=str(tmp_path)).stderr.rpartition("Saved ")[2].strip()
    assert Path(saved).read_bytes() == marker
    assert "missing.txt: No such file" in original.run("ask", "hi", "--file", "missing.txt", check=False).stderr

    restored.data.mkdir(parents=True)
    original.run("backup", restored.data / "hub.sqlite3")
    restored.run("ask", "echo")
    assert len(holding(restored, marker)) == 2
    with pytest.raises(sqlite3.OperationalError):
        restored.query("select * from backed_up_files")

    restored.query("update routing_storedfile set created = '2020-01-01'")
    restored.run("prune", "--older-than", "30")
    assert holding(restored, marker) == []
