import pytest
from django.core.exceptions import ImproperlyConfigured

from hubsite.boot import environment

POSTGRES, REDIS = "postgresql://hub:s3cret@127.0.0.1/hub", "redis://:s3cret@127.0.0.1/0"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"REDIS_URL": REDIS}, "also need DATABASE_URL and DJANGO_SECRET_KEY"),
        ({"REDIS_URL": REDIS, "DATABASE_URL": POSTGRES}, "also need DJANGO_SECRET_KEY"),
        ({"REDIS_URL": REDIS, "DJANGO_SECRET_KEY": "s3cret"}, "also need DATABASE_URL"),
        ({"REDIS_URL": f"{REDIS}?sockettimeout=3"}, "REDIS_URL: has an unknown option, 'sockettimeout'"),
        ({"REDIS_URL": f"{REDIS}?socket_timeout=x"}, "REDIS_URL: .*socket_timeout"),
        ({"HUB_OIDC_ISSUER": "https://id.test", "HUB_OIDC_AUDIENCE": "api"}, "also needs HUB_OIDC_CLIENT_ID"),
        ({"HUB_OIDC_CLIENT_SECRET": "s3cret"}, "also needs HUB_OIDC_ISSUER"),
        ({"HUB_OIDC_AUDIENCE": "api"}, "also needs HUB_OIDC_ISSUER"),
        ({"HUB_OIDC_ISSUER": "http://id.test"}, "HUB_OIDC_ISSUER: must be an https://"),
        ({"HUB_OIDC_ISSUER": "https://id.test/.well-known/openid-configuration"}, "the issuer alone"),
        ({"HUB_MASK": ","}, "HUB_MASK: must name kinds"),
        ({"REDIS_URL": "127.0.0.1:6379"}, "REDIS_URL: must begin with redis://"),
        ({"DATABASE_URL": "mysql://hub:s3cret@127.0.0.1/hub"}, "DATABASE_URL: must begin with postgresql://"),
        ({"DATABASE_URL": POSTGRES.removesuffix("hub")}, "name of a database"),
        ({"DATABASE_URL": "postgresql://hub:12/s3cret@127.0.0.1/hub"}, "Percent-encode"),
        ({"DATABASE_URL": "postgresql://hub:s3cret#@127.0.0.1/hub"}, "Percent-encode"),
    ],
)
def test_a_half_made_or_mistyped_set_up_names_the_setting_and_no_secret(monkeypatch, given, message):
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(ImproperlyConfigured, match=message) as raised:
        environment.read()
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize(("given", "kinds"), [("", None), ("None", []), ("cards, badges", ["cards", "badges"])])
def test_masking_is_the_default_or_off_or_for_the_listed_kinds(monkeypatch, given, kinds):
    monkeypatch.setenv("HUB_MASK", given)
    assert kinds == environment.read().HUB_MASK


def test_a_missing_extra_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", POSTGRES)
    monkeypatch.setattr(environment, "find_spec", lambda name: None)
    with pytest.raises(ImproperlyConfigured, match=r"pip install 'agent-hub-server\[cluster\] @ file:"):
        environment.read()


def test_a_variable_that_is_nearly_a_setting_is_pointed_out(monkeypatch):
    for name in ("HUB_LOGTEXT", "HUB_SECRET_KEY", "HUB_URL"):
        monkeypatch.setenv(name, "false")
    assert [each for each in environment.misspelt() if each.startswith("HUB_")] == [
        "HUB_LOGTEXT is not a setting. Did you mean HUB_LOG_TEXT?"
    ]


@pytest.mark.parametrize("ending", ["", "/chat/completions", "/chat/completions/"])
def test_the_default_provider_may_be_given_as_its_whole_endpoint(ending):
    given = environment.Environment(HUB_LLM_BASE_URL=f"http://127.0.0.1:11434/v1{ending}")
    assert given.HUB_LLM_BASE_URL == "http://127.0.0.1:11434/v1"
