import pytest

from hubsite.boot.environment import Environment


def test_more_hosts_get_in_by_every_way(fresh):
    fresh.env["HUB_ALLOWED_HOSTS"] = "host.docker.internal, agent_hub:8000,*.corp.test"
    fresh.start().populate({"main": {"admin": True}})
    for path in ("/v1/models", "/api/agents", "/login/", "/metrics"):
        for host, status in [
            ("host.docker.internal:8000", 200),
            ("agent_hub", 200),
            ("a.corp.test", 200),
            ("x.test", 400),
        ]:
            assert fresh.get(path, headers={"Host": host}).status_code == status, (path, host)


def test_only_metrics_and_probes_answer_at_any_address(server):
    at_address = {"Host": "10.1.2.3:8000"}
    assert server.get("/metrics", "admin", headers=at_address).status_code == 200
    assert server.get("/metrics", None, headers=at_address).status_code == 401
    assert server.get("/v1/models", headers=at_address).status_code == 400


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("HUB_ALLOWED_HOSTS", "hub/v1", "not a host name"), ("HUB_ROUTER_PARAMETERS", "{a: 1}", "must be JSON")],
)
def test_a_bad_value_is_explained(name, value, message):
    with pytest.raises(ValueError, match=message):
        Environment.model_validate({name: value})
