import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hubsite.http import bodies, bounded_json, large_body
from routing.errors import Invalid

COMPLETIONS = "/v1/chat/completions"
HELLO = {"role": "user", "content": "echo hello"}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"messages": [0] * 300_000}, "250,000 JSON values"),
        ({"messages": [0] * 200_000}, "messages[0]"),
        ({"messages": [HELLO], "metadata": dict.fromkeys(range(30_000), 0)}, "30,000 fields in a row"),
        ({"messages": [HELLO], "stop": [0] * 200_000}, "stop"),
        ({"messages": [{"role": "user", "content": [{"type": "text"}] * 10_001}]}, "10,000 content parts"),
    ],
)
def test_a_body_of_many_values_gets_a_short_refusal(server, fields, words):
    response = server.post(COMPLETIONS, fields)
    assert response.status_code == 400
    assert words in response.json()["error"]["message"]
    assert len(response.content) < 1500


MANY_FIELDS = dict.fromkeys(range(20_000), 0)


@pytest.mark.parametrize("body", [MANY_FIELDS, {"files": [MANY_FIELDS]}], ids=["at the top", "in a file"])
def test_many_unknown_fields_are_counted_and_not_named(server, body):
    response = server.post("/api/chat", body)
    assert response.status_code == 400
    assert "has 20,000 fields, and takes only" in response.json()["error"]["message"]


def test_the_mcp_door_takes_fewer_fields(server):
    response = server.post("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "ping", "params": {"_meta": MANY_FIELDS}})
    assert "20,000 named fields" in response.json()["error"]["message"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
def test_fields_are_counted_in_any_encoding(encoding):
    # In UTF-16 and UTF-32, one of this letter's bytes is that of a quotation mark.
    data = json.dumps({"\u0122": 0, "a": 0, "b": 0}, ensure_ascii=False).encode(encoding)
    assert len(bodies.load_object(data, max_fields=3)) == 3
    with pytest.raises(Invalid, match="more than 2 named fields"):
        bodies.load_object(data, max_fields=2)


def test_colons_in_text_are_no_fields():
    text = "a: " * 2 * bounded_json.MAX_NAMES
    assert bodies.load_object(json.dumps({"a": text})) == {"a": text}


def test_a_name_counts_once_however_often_it_is_used():
    body = {"messages": [{"role": "user", "content": str(number)} for number in range(2 * bounded_json.MAX_NAMES)]}
    assert bodies.load_object(json.dumps(body)) == body


def read_with_a_file(**fields):
    return large_body.read(io.BytesIO(json.dumps({"files": [{"data": "A" * 3_000_000}], **fields}).encode()))[0]


def test_a_body_with_files_has_the_same_limits():
    history = [HELLO] * bounded_json.MAX_NAMES
    assert read_with_a_file(messages=history)["messages"] == history
    with pytest.raises(Invalid, match="30,000 different field names"):
        read_with_a_file(metadata=[{number: 0} for number in range(bounded_json.MAX_NAMES)])
    with pytest.raises(Invalid, match="nested too deeply"):
        read_with_a_file(metadata=json.loads("[" * 100 + "]" * 100))


def test_names_are_counted_across_objects():
    with pytest.raises(Invalid, match="different field names"):
        bodies.load_object(json.dumps({"a": [{number: 0} for number in range(bounded_json.MAX_NAMES)]}))


def test_a_wide_object_is_refused_before_it_is_parsed():
    unfinished = json.dumps(dict.fromkeys(range(bounded_json.MAX_NAMES + 1), 0)).rstrip("}")
    with pytest.raises(Invalid, match="30,000 fields in a row"):
        bodies.load_object(unfinished)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_the_limits_hold_in_every_encoding(encoding):
    text = "\u2200\u00e9"  # in UTF-16, the first has the byte of a quotation mark
    assert bodies.load_object(f'{{"a": "{text}"}}'.encode(encoding)) == {"a": text}
    with pytest.raises(Invalid, match="JSON values"):
        bodies.load_object(f'{{"a": "{text}", "b": {[0] * bounded_json.MAX_VALUES}}}'.encode(encoding))


@given(st.dictionaries(st.text(':"\\a', max_size=4), st.text(':"\\a', max_size=4), max_size=10))
def test_names_are_told_apart_by_their_escapes_too(names):
    fields = {name: {name: text} for name, text in names.items()}
    data = json.dumps(fields, separators=(",", " : "))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bounded_json, "MAX_NAMES", 3)
        if len(fields) <= 3:
            assert bodies.load_object(data) == fields
        else:
            with pytest.raises(Invalid, match="different field names"):
                bodies.load_object(data)


@pytest.mark.parametrize("padding", [0, 100])
def test_the_limit_on_depth_is_exact(padding):
    def nested(depth):
        return '{"a": ' + "[" * (depth - 1) + "]" * (depth - 1) + ', "b": "' + "[" * padding + '"}'

    assert bodies.load_object(nested(bounded_json.MAX_DEPTH))
    with pytest.raises(Invalid, match="nested too deeply"):
        bodies.load_object(nested(bounded_json.MAX_DEPTH + 1))


def test_a_history_of_any_length_is_answered_with_its_instructions(server, provider):
    history = [{"role": ("user", "assistant")[number % 2], "content": f"line {number}"} for number in range(5000)]
    messages = [{"role": "system", "content": "Rhyme."}, *history, HELLO]
    assert server.post(COMPLETIONS, {"model": "poet", "messages": messages}).status_code == 200
    sent = provider.calls("poet")[0].body["messages"]
    assert "Rhyme." in sent[0]["content"]
    assert sent[-2]["content"] == "line 4999"


@given(st.lists(st.text(',[{"\\a', max_size=30), max_size=15))
def test_only_values_count_and_not_what_strings_hold(strings):
    data = json.dumps({"a": strings}).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bounded_json, "MAX_VALUES", 10)
        if len(strings) < 10:
            assert bodies.load_object(data) == {"a": strings}
        else:
            with pytest.raises(Invalid, match="JSON values"):
                bodies.load_object(data)
