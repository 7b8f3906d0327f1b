"""What few hubs need is installed as an extra."""

import json
import shlex
from importlib import metadata

DISTRIBUTION = "agent-hub-server"


def missing_extra(extra: str) -> str:
    """The hub is not on PyPI, so the command names the file, folder or repository that it was installed from."""
    origin = json.loads(metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or '{"url": "file:."}')
    vcs = origin.get("vcs_info", {})
    url = f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}" if vcs else origin["url"]
    return f"needs the `{extra}` extra: pip install {shlex.quote(f'{DISTRIBUTION}[{extra}] @ {url}')}"
