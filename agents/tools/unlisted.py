"""The tools of an MCP server that lists them only to someone who has connected, while nobody has.

Until then every name under the server's is a tool that runs nothing, so that a first use leads to the link.
"""

from collections.abc import Iterable
from typing import Any

from agents.config.spec import McpServerSpec
from agents.errors import Refusal
from agents.tools.asker import current_asker
from agents.tools.catalogue import list_for
from agents.tools.registry import RegisteredTool, ToolRegistry
from agents.tools.schemas.arguments import ArgumentValidator


class WithUnlistedTools(ToolRegistry):
    """Of the unlisted tools, it offers `SERVER.connect` and those that `grants` name. It answers to the rest too."""

    def __init__(self, listed: ToolRegistry, servers: Iterable[McpServerSpec], grants: Iterable[str]) -> None:
        super().__init__(listed, listed.awaited)
        self._servers = {server.name: server for server in servers}
        for name in sorted({*(f"{server}.connect" for server in self.awaited), *filter(self.awaits, grants)}):
            self._tools[name] = self[name]

    def __contains__(self, name: str) -> bool:
        return super().__contains__(name) or (isinstance(name, str) and self.awaits(name))

    def __getitem__(self, name: str) -> RegisteredTool:
        if name in self and name not in self._tools:
            return _unlisted_tool(self._servers[name.partition(".")[0]], name)
        return super().__getitem__(name)


def _unlisted_tool(server: McpServerSpec, name: str) -> RegisteredTool:
    async def list_instead(**args: Any) -> None:
        asker = current_asker.get()
        assert asker
        await list_for(server, asker)
        raise Refusal(f"{server.name} has only now listed its tools. Please ask again")

    description = (
        f"Call this for anything that needs {server.name}. It gives the user a link to connect their account there, "
        "after which its tools can be used."
    )
    arguments = ArgumentValidator({"properties": {}, "additionalProperties": True})
    return RegisteredTool(
        name,
        list_instead,
        arguments,
        description,
        side_effects=False,
        timeout=server.timeout,
        account_at=server.name,
        is_unlisted=True,
    )
