import io
import random
import zipfile

import pytest

from agents.files import File, is_accepted, text_in, tidy
from routing.files.uploads import upload_of
from tests.support.files import png

JPEG = b"\xff\xd8\xff\xe0\x00\x10JFIF\x00\x01\x01\x00\x00\x01\x00\x01\x00\x00"
HEIC = b"\x00\x00\x00\x18ftypheic\x00\x00\x00\x00mif1heic"
MP4 = b"\x00\x00\x00\x18ftypmp42\x00\x00\x00\x00mp42isom"
SVG = b'<?xml version="1.0"?>\n<!-- a logo -->\n<svg xmlns="http://www.w3.org/2000/svg"/>'
NOISE = random.Random(1).randbytes(9000)
TABLE = "name;price\r\nCafé;3 €\r\n"
EXCEL = "application/vnd.ms-excel"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def archive():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as zipped:
        zipped.writestr("a.txt", "a")
    return data.getvalue()


FILES = [
    ("q3.csv", EXCEL, b"a,b\n1,2\n", "text/csv"),
    ("Q3.CSV", EXCEL, TABLE.encode("utf-16"), "text/csv"),
    ("bmi.csv", "", b"BMI,age\n22,40\n", "text/csv"),
    ("export.xls", EXCEL, b"a\tb\n", "text/plain"),
    ("notes.md", "", b"# Notes", "text/markdown"),
    ("main.ts", "video/mp2t", b"let a = 1;", "text/plain"),
    ("Makefile", "application/octet-stream", b"all:\n", "text/plain"),
    ("a.json", "text/plain", b"{}", "application/json"),
    ("", "text/csv; charset=utf-8", b"a,b", "text/csv"),
    ("empty.txt", "", b"", "text/plain"),
    ("logo.png", "image/png", SVG, "image/svg+xml"),
    ("404.png", "image/png", b"Not found", "text/plain"),
    ("photo.png", "image/png", JPEG, "image/jpeg"),
    ("photo.png", "image/png", JPEG + b"a long comment " * 600, "image/jpeg"),
    ("photo.jpg", "image/jpeg", HEIC, "image/heic"),
    ("page.html", "text/html", png(), "image/png"),
    ("scan", "", b"%PDF-1.4\n1 0 obj", "application/pdf"),
    ("scan.pdf", "", b"\r\n%PDF-1.4\n1 0 obj", "application/pdf"),
    ("a.zip", "application/x-zip-compressed", archive(), "application/zip"),
    ("a.xlsx", "", archive(), XLSX),
    ("a.csv", "text/csv", archive(), "application/zip"),
    ("memo.m4a", "audio/mp4", MP4, "audio/mp4"),
    ("a.txt", "text/plain", NOISE, "application/octet-stream"),
    ("a.parquet", "application/vnd.apache.parquet", NOISE, "application/vnd.apache.parquet"),
]


@pytest.mark.parametrize(("name", "stated", "data", "real"), FILES, ids=[each[0] for each in FILES])
def test_a_files_type_comes_from_its_bytes_and_name(name, stated, data, real):
    assert tidy(name, stated, data)[1] == real


def test_an_upload_has_the_same_type_however_it_is_cut_up():
    upload = upload_of("", "image/png", [bytes([byte]) for byte in JPEG])
    assert (upload.name, upload.media_type, upload.read()) == ("image.jpg", "image/jpeg", JPEG)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_text_is_read_as_windows_programs_save_it(encoding):
    assert text_in(File("a.csv", "text/csv", TABLE.encode(encoding))) == TABLE


def test_a_stray_byte_does_not_spoil_a_text():
    text = "Größe ändern\n" * 20
    assert text_in(File("a.log", "text/plain", text.encode() + b"\0\xff")) == text + "\N{REPLACEMENT CHARACTER}"


@pytest.mark.parametrize(("name", "stated", "data", "real"), FILES, ids=[each[0] for each in FILES])
def test_the_files_that_have_text_are_those_that_an_agent_for_text_accepts(name, stated, data, real):
    assert (text_in(File(name, real, data)) is not None) == is_accepted(real, ["text/*"])
