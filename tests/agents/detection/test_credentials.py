"""Sample keys are joined from pieces, so that no scanner takes them for real ones."""

import json

import pytest

from agents.detection import CREDENTIALS, Found, find, labels, scrub


def body(length, alphabet="a1B2c3D4e5"):
    return (alphabet * length)[:length]


ACCESS_KEY = "AK" + "IA" + body(16, "Q2W3E4R5")
SECRET_KEY = body(40, "wJ/a1+rX")
GITHUB = "gh" + "p_" + body(36)
JWT = ".".join(["ey" + "JhbGciOiJIUzI1NiJ9", "ey" + "JzdWIiOiIxIn0", body(43, "Sf_l-K1")])
BEGIN = "-----BEGIN RSA PRIV" + "ATE KEY-----"
END = BEGIN.replace("BEGIN", "END")
LINES = [body(64, "MIIE+v/Q9"), body(64, "nz8/k+Lp"), "Ab3d=="]

KEYS = [
    ("AWS access key", ACCESS_KEY),
    ("Bedrock key", "AB" + "SK" + body(120) + "=="),
    ("Google key", "AI" + "za" + body(35)),
    ("Google token", "ya" + "29." + body(90)),
    ("Azure secret", "abc8" + "Q~" + body(34)),
    ("Alibaba Cloud key", "LT" + "AI" + body(20)),
    ("DigitalOcean token", "do" + "p_v1_" + body(64, "0a1b")),
    ("Heroku key", "HR" + "KU-" + body(60)),
    ("Databricks token", "da" + "pi" + body(32, "0a1b")),
    ("Vault token", "hv" + "s." + body(90)),
    ("GitHub token", GITHUB),
    ("GitHub token", "github" + "_pat_" + body(22) + "_" + body(59)),
    ("GitLab token", "gl" + "pat-" + body(20)),
    ("GitLab token", "gl" + "pat-" + body(40) + ".01." + body(9)),
    ("Atlassian token", "AT" + "ATT3" + body(177) + "=" + body(8)),
    ("npm token", "np" + "m_" + body(36)),
    ("PyPI token", "py" + "pi-AgE" + body(150)),
    ("Docker token", "dckr" + "_pat_" + body(27)),
    ("Slack token", "xo" + "xb-1234567890-1234567890-" + body(24)),
    ("Telegram token", "123456789:" + "AA" + body(33)),
    ("Anthropic key", "sk-" + "ant-api03-" + body(95, "a_1-B2c")),
    ("OpenRouter key", "sk-" + "or-v1-" + body(64, "0a1b")),
    ("OpenAI key", "sk-" + "proj-" + body(156, "a_1-B2c")),
    ("API key", "sk-" + body(48)),
    ("Hugging Face token", "hf" + "_" + body(34)),
    ("Groq key", "gs" + "k_" + body(52)),
    ("xAI key", "xa" + "i-" + body(80)),
    ("Perplexity key", "pp" + "lx-" + body(48)),
    ("Replicate token", "r8" + "_" + body(37)),
    ("NVIDIA key", "nv" + "api-" + body(64)),
    ("Stripe key", "sk" + "_live_" + body(24)),
    ("webhook secret", "wh" + "sec_" + body(32)),
    ("SendGrid key", "SG" + "." + body(22) + "." + body(43)),
    ("JWT", JWT),
    ("JWT", ".".join(["ey" + "JhbGciOiJkaXIifQ", "", body(16), body(60), body(22)])),
]


@pytest.mark.parametrize(("label", "key"), KEYS, ids=[label for label, _ in KEYS])
def test_a_key_is_found_whole_in_any_setting(label, key):
    settings = ["{}", "Use {}.", "KEY={}\n", '"k":"{}"', "https://a.example/?k={}&b", r"a\n{}\n", "k%3D{}", "é{}é"]
    assert [scrub(setting.format(key)) for setting in settings] == [s.format(f"[{label}]") for s in settings]
    assert label in labels()


@pytest.mark.parametrize(
    ("setting", "secret", "label"),
    [
        ("aws_secret_access_key = {}", SECRET_KEY, "AWS secret key"),
        ("export AWS_SECRET_ACCESS_KEY='{}'", SECRET_KEY, "AWS secret key"),
        ('"SecretAccessKey": "{}",', SECRET_KEY, "AWS secret key"),
        ("AWS Secret Access Key [None]: {}", SECRET_KEY, "AWS secret key"),
        ("my aws secret key is {}", SECRET_KEY, "AWS secret key"),
        ("aws_session_token={}", body(300), "AWS session token"),
        ("AccountName=a;AccountKey={};", body(86) + "==", "Azure key"),
        ("https://hooks.slack" + ".com/services/{}", "T0123ABCD/B0123ABCD/" + body(24), "Slack webhook"),
        ("https://hooks.slack" + ".com/triggers/{}", "T0123ABCD/1234567890/" + body(32), "Slack webhook"),
        ("https://discord.com/api/webhooks/{}", body(18, "12") + "/" + body(68), "Discord webhook"),
    ],
)
def test_a_secret_without_a_prefix_is_found_by_what_comes_before(setting, secret, label):
    assert scrub(setting.format(secret)) == setting.format(f"[{label}]")


def test_an_aws_secret_is_found_after_its_access_key():
    assert scrub(f"{ACCESS_KEY},{SECRET_KEY}") == "[AWS access key],[AWS secret key]"


def test_only_a_prefixed_key_shows_its_ending():
    text = f"{GITHUB} {JWT} a://b:hunter22@c {BEGIN}{LINES[0]}{END}"
    assert [found.ending for found in find(text, [CREDENTIALS])] == [GITHUB[-4:], "", "", ""]


@pytest.mark.parametrize("gap", ["\n", "\r\n", r"\n", r"\\n", r"\r\n", " ", "", "\n    ", "\n> ", '\\n" +\n  "'])
def test_a_private_key_is_found_however_its_lines_are_joined(gap):
    assert scrub(f"Key: {gap.join([BEGIN, *LINES, END])} Thanks") == "Key: [private key] Thanks"


@pytest.mark.parametrize("gap", ["\n", "\r\n", r"\n", " "])
@pytest.mark.parametrize("after", ["", "\nThanks", "\n\nWhy does it fail?", '", "next": 1'])
@pytest.mark.parametrize("lines", [LINES, LINES[:2], ["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0A", *LINES]])
def test_a_private_key_that_is_cut_off_is_found_without_what_follows(gap, after, lines):
    assert scrub(gap.join([BEGIN, *lines]) + after) == "[private key]" + after


def test_a_key_that_is_cut_off_does_not_reach_to_the_end_of_the_next():
    text = f"{BEGIN}\n{LINES[0]}\nor this one\n{BEGIN}\n{LINES[1]}\n{END}"
    assert scrub(text) == "[private key]\nor this one\n[private key]"


def test_json_stays_valid_without_its_private_key():
    account = json.dumps({"private_key": "\n".join([BEGIN, *LINES, END, ""]), "id": 1})
    assert json.loads(scrub(account)) == {"private_key": "[private key]\n", "id": 1}


@pytest.mark.parametrize("password", ["hunter2", "1234", "p@ss", "a:b", "a/b#c?d", "p%40ss", "$ecret1", "pässword"])
@pytest.mark.parametrize(
    "url",
    [
        "postgres://me:{}@db:5432/app",
        "redis://:{}@[::1]",
        "smtp://me@example.com:{}@mail.example.com",
        "https://me:{}@npm.example/@scope/name",
        "amqp://me:{}@one,me@example.com",
        r'"https:\/\/me:{}@host\/"',
    ],
)
def test_only_the_password_is_taken_from_a_url(url, password):
    assert scrub(url.format(password)) == url.format("[password]")


def test_a_token_that_is_a_password_is_found_once():
    found = Found(10, 50, CREDENTIALS, "GitHub token", GITHUB[-4:])
    assert find(f"https://x:{GITHUB}@git.example", [CREDENTIALS]) == [found]


@pytest.mark.parametrize(
    "password",
    ["${PASS}", "$DB_PASS", "<password>", "{password}", "{{ pw }}", "%s", "****", "[password]", "[password #1]", ""],
)
def test_a_placeholder_in_a_url_is_no_password(password):
    assert find(f"postgres://me:{password}@host", [CREDENTIALS]) == []


@pytest.mark.parametrize(
    "text",
    [
        "https://example.com:8443/@me",
        "http://localhost:${PORT}/@vite/client",
        "https://example.com/a:b@c",
        "ssh://git@example.com:22/repo",
        '{"url":"http://a:80","mail":"me@example.com"}',
        "my password is hunter2",
        "risk-" + body(40),
        "sk-learn-is-a-library-for-machine-learning",
        "hf_hub_download_with_a_long_name_for_the_function",
        "da39a3ee5e6b4b0d3255bfef95601890afd80709",
        "ey" + "JhbGciOiJIUzI1NiJ9.txt",
        f"It starts with {BEGIN} and ends with {END}.",
        f"-----BEGIN PUBLIC KEY-----\n{LINES[0]}\n-----END PUBLIC KEY-----",
        "aws_secret_access_key = [AWS secret key #1] [GitHub token ending a1B2]",
    ],
)
def test_text_without_a_credential_is_left_alone(text):
    assert scrub(text) == text


def test_a_key_that_is_glued_to_a_card_is_found_the_first_time():
    assert scrub("4242 4242 4242 4242" + ACCESS_KEY) == "[card][AWS access key]"
