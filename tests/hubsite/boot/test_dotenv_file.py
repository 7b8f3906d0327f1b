import os

import pytest
from django.core.exceptions import ImproperlyConfigured

from hubsite.boot import dotenv_file


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {})

    def write_and_load(text, encoding="utf-8"):
        (tmp_path / ".env").write_bytes(text.encode(encoding))
        dotenv_file.load(["HUB_LOG_TEXT"])
        return os.environ

    return write_and_load


@pytest.mark.parametrize(
    "line",
    [
        "HUB_LOG_TEXT: false",
        "HUB_LOG_TEXT:false",
        "HUB_LOG_TEXT false",
        "HUB_LOG_TEXT-false",
        "hub_log_text=false",
        "set HUB_LOG_TEXT=false",
        '$env:HUB_LOG_TEXT="false"',
        'HUB_LOG_TEXT="false',
        "- HUB_LOG_TEXT=false",
        "HUB_SECRET_HOOK: s3cret",
    ],
)
def test_an_unreadable_setting_is_named_and_not_quoted(load, line):
    with pytest.raises(ImproperlyConfigured, match=r"line 3: HUB_\w+ cannot be read") as raised:
        load(f"A=1\n\n{line}\n")
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffHUB_LOG_TEXT=false\r\n",
        "export HUB_LOG_TEXT = 'false'  # for the lawyers",
        "# HUB_LOG_TEXT: true\nHUB_LOG_TEXT=false",
        "someone else's: line\nHUB_LOG_TEXT=false",
    ],
)
def test_a_file_as_people_save_it_is_read(load, text):
    assert load(text)["HUB_LOG_TEXT"] == "false"


def test_another_encoding_is_named(load):
    with pytest.raises(ImproperlyConfigured, match="Save it as UTF-8"):
        load("HUB_LOG_TEXT=false", "utf-16")


def test_an_unreadable_setting_stops_a_real_start(fresh):
    fresh.write("HUB_LOG_TEXT: false\n", ".env")
    done = fresh.run("ask", "hello", check=False)
    assert done.returncode == 1
    assert ".env, line 1: HUB_LOG_TEXT" in done.stderr
