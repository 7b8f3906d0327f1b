"""Optional dependencies, which are installed as extras."""

import json
import shlex
from importlib import metadata

DISTRIBUTION = "agent-hub-server"


def missing_extra(extra: str) -> str:
    """The hub is not on PyPI, so the command names the file, folder or repository that it was installed from."""
    direct_url = metadata.distribution(DISTRIBUTION).read_text("direct_url.json")
    origin = json.loads(direct_url or '{"url": "file:."}')
    url = origin["url"]
    vcs = origin.get("vcs_info")
    if vcs:
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    requirement = f"{DISTRIBUTION}[{extra}] @ {url}"
    return f"needs the `{extra}` extra: pip install {shlex.quote(requirement)}"
