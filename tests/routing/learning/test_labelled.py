import pytest

from routing.errors import FileError
from routing.learning import labelled

EXPECTED = [("Où est ma facture, svp?", ("billing",)), ("Book it", ("travel",))]
SAVED = {
    "plain": 'text,label\n"Où est ma facture, svp?",billing\nBook it,travel\n',
    "excel": "\ufeffText;Label\r\nOù est ma facture, svp?;billing\r\n;\r\nBook it;travel\r\n",
    "tabs": "label\ttext\nbilling\tOù est ma facture, svp?\ntravel\tBook it",
    "titled": 'Our examples\n\nid, TEXT , label,notes\n1,"Où est ma facture, svp?", Billing ,x\n\n2,Book it,travel\n',
    "sep line": "sep=;\ntext;label;\nOù est ma facture, svp?;billing;\ntext;label;\nBook it;travel;;\n",
    "full width": 'text,label\n"Où est ma facture, svp?",\uff42illing\nBook it,travel\n',
    "json lines": '\ufeff{"Text": "Où est ma facture, svp?", "label": "billing"}\r\n\r\n'
    '{"text": "Book it", "label": ["travel"]}',
}


@pytest.fixture
def read(tmp_path):
    def read(content, *columns):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return labelled.respell(labelled.read(tmp_path / "file", labelled.Columns(*columns)), ["billing", "travel"])

    return read


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert [(row.text, row.labels) for row in read(content)] == EXPECTED


@pytest.mark.parametrize(
    "content",
    [
        "Text;Customer\u00a0 Question ;TEAM\nother;Où est ma facture, svp?;billing\nother;Book it;travel",
        '{"Customer question": "Où est ma facture, svp?", "team": "billing", "text": "other"}\n'
        '{"customer question": "Book it", "Team": "travel"}',
    ],
)
def test_a_file_may_keep_its_own_headings(read, content):
    assert [(row.text, row.labels) for row in read(content, "customer question", "team")] == EXPECTED


def test_a_cell_may_hold_several_labels_and_lines(read):
    first, second = read('text,label,conversation\n"two\nlines",billing + travel,7\nnext,travel,7')
    assert (first.text, first.labels, first.conversation, second.line) == ("two\nlines", ("billing", "travel"), "7", 4)


@pytest.mark.parametrize("empty", ["null", "NaN", '""'])
def test_an_empty_conversation_is_no_conversation(read, empty):
    (row,) = read(f'{{"text": "a", "label": "b", "conversation": {empty}}}')
    assert row.conversation == ""


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header row"),
        ("message,agent\nhi,a", 'the columns "text" and "label"'),
        ("text,label\n", "no labelled messages"),
        ("text,label,Text\na,b,c", 'line 1: there are two "text" columns'),
        ("text,label\nok,a\nhi, there,a", "line 3: more cells than columns"),
        ("text,label\nhi,", "line 2: label is missing"),
        ('text,label\n"never closed,a\nnext,b', "line 2: .* closing quotation mark"),
        ('label,text\na,"never closed\nb,next\n', "line 2: .* closing quotation mark"),
        ('text,label\n"never closed,a\n"next, please",b', "line 2: .* closing quotation mark"),
        ('text,label\nhi,"a\nnext,b', "closing quotation mark"),
        ("text,label\na\x00,b", "line 2: text contains a NUL"),
        ("text,label\nok,a\ncafé,a".encode("cp1252"), "line 3: this is not UTF-8"),
        (b"PK\x03\x04", "workbook"),
        ('{"text": "a", "label": "b"}\n{"text": ', "line 2: not valid JSON"),
        ('{"text": {}, "label": "b"}', "line 1: text must be text"),
        ('[{"text": "a", "label": "b"}]', "JSON array"),
        ('{"text": "a", "label": "b"}\n[]', "line 2: each line must be one object"),
    ],
)
def test_a_bad_file_names_the_line_and_the_cause(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)
