import pytest

from tests.support.hubs import llm, python
from tests.support.process import HubProcess

CONFIG = {
    "agents": [
        python("echo", keywords=["echo"]),
        python("mirror", keywords=["mirror"], accepts=["text/*", "image/svg+xml", "application/zip"]),
        python("discreet", "mirror", routed=False, accepts=["*/*"], log_text=False),
        python("printer", routed=False),
        python("caller", routed=False, tools=["snapshot"]),
        python("photographer", routed=False, tools=["snapshot"]),
        llm(
            "eyes",
            keywords=["look"],
            accepts=["image/png", "application/pdf"],
            stand_in="echo",
            breaker={"failures": 99},
        ),
        llm("blind", keywords=["blind"]),
        llm("camera", routed=False, accepts=["image/*"], tools=["snapshot"]),
    ],
    "groups": [{"name": "everyone", "agents": "all"}],
    "policies": [{"name": "dark", "tool": "snapshot", "when": "args.shade > 100", "effect": "approve"}],
}
KEYS = {
    "main": {"tools": ["snapshot"]},
    "other": {},
    "admin": {"admin": True},
    "front": {"delegate": True, "match_users": True},
}


@pytest.fixture(scope="package")
def file_hub(tmp_path_factory, provider):
    hub = HubProcess(tmp_path_factory.mktemp("files"), HUB_LLM_BASE_URL=provider.url, HUB_RATE_LIMIT="10000/minute")
    try:
        hub.start("--init", hub.write(CONFIG)).populate(KEYS)
        yield hub
    finally:
        hub.stop()


@pytest.fixture
def hub(file_hub, provider):
    provider.reset()
    return file_hub
