from tests.support.hubs import python


def test_a_token_opens_the_doors_that_an_ordinary_key_does(fresh, token_issuer):
    fresh.env |= token_issuer.env
    config = {"agents": [python("echo", keywords=["echo"])], "groups": [{"name": "everyone", "agents": ["echo"]}]}
    fresh.start("--init", fresh.write(config)).populate({"main": {}})
    token = token_issuer.token(preferred_username="dana")
    calls = [
        ("POST", "/api/chat", {"message": "echo this"}),
        ("POST", "/v1/chat/completions", {"model": "echo", "messages": [{"role": "user", "content": "hi"}]}),
        ("GET", "/v1/models", None),
        ("GET", "/api/agents", None),
        ("GET", "/api/decisions", None),
        ("POST", "/api/chat", {"message": "echo this", "user": "someone"}),
    ]
    for key in ("main", token):
        assert [fresh.request(*call, key=key).status_code for call in calls] == [200, 200, 200, 200, 403, 403]
    assert f"ok       identity provider {token_issuer.url}" in fresh.run("doctor", check=False).stdout
