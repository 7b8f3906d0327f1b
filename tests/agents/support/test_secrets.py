import json
from functools import partial
from urllib.parse import quote_plus

import pytest

from agents.support.secrets import redact

SECRET = 'pässSEKRIT"w\\ord/99'


@pytest.mark.parametrize("write", [str, repr, json.dumps, partial(json.dumps, ensure_ascii=False), quote_plus])
def test_a_secret_is_redacted_however_a_program_writes_it(monkeypatch, write):
    monkeypatch.setenv("HUB_SECRET_PW", SECRET)
    assert redact(f"refused {write(SECRET)}").replace("'", "").replace('"', "") == "refused [HUB_SECRET_PW]"
