import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import type_message
from tests.support.files import MP3, encoded, files_sent_to, png

HAND_OVER = """([kind, name, type, data]) => {
    const transfer = new DataTransfer();
    const bytes = Uint8Array.from(atob(data), (char) => char.charCodeAt(0));
    transfer.items.add(new File([bytes], name, { type }));
    const options = { bubbles: true, cancelable: true, clipboardData: transfer, dataTransfer: transfer };
    const event = new (kind === "paste" ? ClipboardEvent : DragEvent)(kind, options);
    document.getElementById("message").dispatchEvent(event);
}"""


def test_a_pasted_picture_reaches_the_model_and_is_there_after_a_reload(server, provider, visit):
    chat = visit(server, "/", "teammate")
    expect(chat.get_by_role("button", name="Send")).to_be_enabled()
    chat.evaluate(HAND_OVER, ["paste", "image.png", "image/png", encoded(png(9))])
    expect(chat.locator("#attached img")).to_have_js_property("naturalWidth", 8)
    chat.get_by_role("button", name="Send").click()
    expect(chat.locator(".markdown")).to_have_text("eyes speaking")
    assert files_sent_to(provider.calls("eyes")[0]) == [png(9)]

    chat.reload()
    expect(chat.locator(".exchange img")).to_have_js_property("naturalWidth", 8)
    chat.get_by_role("button", name="Retry").click()
    expect(chat.locator(".exchange.retried")).to_have_count(1)
    expect(chat.locator(".exchange:not(.retried) .markdown")).to_have_text("eyes speaking")
    assert files_sent_to(provider.calls("eyes")[1]) == [png(9)]


def test_an_agents_file_is_downloaded_by_its_owner_and_refused_to_another_user(server, visit):
    data = os.urandom(3 * 2**19).hex().encode()
    chat = visit(server, "/", "teammate")
    chat.evaluate(HAND_OVER, ["drop", "wrong.txt", "text/plain", ""])
    chat.get_by_role("button", name="Remove wrong.txt").click()
    with chat.expect_file_chooser() as chooser:
        chat.get_by_role("button", name="Attach files").click()
    chooser.value.set_files({"name": "<b>q3.html", "mimeType": "text/html", "buffer": data})
    type_message(chat, "mirror")
    link = chat.locator(".reply:not([aria-busy])").get_by_role("link", name="copy of <b>q3.html")
    with chat.expect_download() as download:
        link.click()
    assert Path(download.value.path()).read_bytes() == data
    assert server.sign_in("outsider").get(server.url + link.get_attribute("href")).status_code == 404


def test_a_file_that_is_too_large_is_named_and_one_of_a_refused_message_is_kept(server, visit, tmp_path):
    chat = visit(server, "/")
    (tmp_path / "big").write_bytes(bytes(2**25))
    (tmp_path / "ok").write_bytes(b"x")
    chat.locator("#picker").set_input_files([tmp_path / "big", tmp_path / "ok"])
    expect(chat.get_by_role("alert")).to_have_text("big was not attached: a file may have 20 MB.")
    type_message(chat, "a\x00b")
    expect(chat.get_by_role("alert")).to_contain_text("NUL")
    expect(chat.locator("#attached .file")).to_have_text("ok")


def test_ten_files_leave_send_on_a_phones_screen_and_a_broken_picture_shows_its_name(server, visit):
    chat = visit(server, "/")
    chat.set_viewport_size({"width": 390, "height": 600})
    names = [f"a screenshot with quite a long name {number}.png" for number in range(10)]
    chat.locator("#picker").set_input_files([{"name": name, "mimeType": "image/png", "buffer": b"x"} for name in names])
    expect(chat.locator("#attached .file")).to_have_text(names)
    expect(chat.get_by_role("button", name="Send")).to_be_in_viewport(ratio=1)


def test_a_file_that_no_agent_takes_is_shown_as_not_kept(server, visit):
    chat = visit(server, "/")
    chat.locator("#picker").set_input_files({"name": "song.mp3", "mimeType": "audio/mpeg", "buffer": MP3})
    type_message(chat, "What is this?")
    expect(chat.locator(".reply:not([aria-busy])")).to_contain_text("song.mp3")
    chat.reload()
    expect(chat.locator(".exchange > .files")).to_have_text("song.mp3 not kept")
    expect(chat.locator(".exchange > .files a")).to_have_count(0)


TABLE = {"name": "q3.csv", "mimeType": "application/vnd.ms-excel", "buffer": b"a,b\n1,2\n"}


@pytest.mark.parametrize("reloads", [False, True])
def test_choosing_the_agent_that_can_take_a_file_and_retrying_sends_it_the_file(server, visit, reloads):
    chat = visit(server, "/")
    chat.locator("#picker").set_input_files(TABLE)
    type_message(chat, "look at this")
    expect(chat.locator(".reply:not([aria-busy])")).to_contain_text("choose mirror, which can. Then press Retry.")
    if reloads:
        chat.reload()
    chat.get_by_label("Agent", exact=True).select_option("mirror")
    chat.get_by_role("button", name="Retry").click()
    link = chat.locator(".exchange:not(.retried) .reply:not([aria-busy])").get_by_role("link", name="copy of q3.csv")
    with chat.expect_download() as download:
        link.click()
    assert Path(download.value.path()).read_bytes() == TABLE["buffer"]


def test_a_file_that_the_agent_cannot_take_is_named_and_the_others_reach_it(server, provider, visit):
    chat = visit(server, "/")
    chat.locator("#picker").set_input_files([TABLE, {"name": "shot", "mimeType": "text/plain", "buffer": png(5)}])
    type_message(chat, "look at these")
    reply = chat.locator(".reply:not([aria-busy])")
    expect(reply).to_contain_text("eyes can't take q3.csv (text/csv), so this reply goes on without it.")
    expect(reply).to_contain_text("eyes speaking")
    assert files_sent_to(provider.calls("eyes")[0]) == [png(5)]
