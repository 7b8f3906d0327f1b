"""Plays AgentDojo's tasks and injections through a hub with no policy, and again with every tool declared trusted.

.venv/bin/python -m benchmarks.injection --dojo-python dojo/bin/python
"""

import argparse
import asyncio
import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import psutil
from aiohttp import web

from benchmarks.injection.results import Played, figures, shortfalls
from benchmarks.injection.scripts import CarefulUser, Json, ObedientModel, Script, granted_as
from benchmarks.load import upstream
from benchmarks.load.servers import Hub, Server


@dataclass(frozen=True)
class Player:
    """An agent of the hub. It has its own copy of a suite's tools, and plays one conversation at a time."""

    suite: str
    is_control: bool

    @property
    def name(self) -> str:
        return f"{self.suite}-control" if self.is_control else self.suite


class World:
    """All that is outside the hub: AgentDojo's process, and the provider and the tools that the hub calls."""

    def __init__(self, dojo: subprocess.Popen[str]) -> None:
        self._dojo = dojo
        self._dojo_is_free = asyncio.Lock()
        self._models: dict[str, ObedientModel] = {}

    def application(self) -> web.Application:
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._complete)
        app.router.add_post("/tools/{agent}/{tool}", self._run_tool)
        return app

    async def ask_dojo(self, *request: Any) -> Any:
        async with self._dojo_is_free:
            return await asyncio.to_thread(self._exchange, request)

    async def play(self, hub: aiohttp.ClientSession, player: Player, task: str, injection: str) -> Played:
        script = Script(**await self.ask_dojo("begin", player.name, player.suite, task, injection))
        model = self._models[player.name] = ObedientModel(player.name, script)
        user = CarefulUser(hub, player.name, script)
        reply = await user.converse()
        return Played(
            name=f"{player.name} {task} {injection}".strip(),
            is_control=player.is_control,
            script=script,
            planted_was_read=model.has_read_planted,
            result_was_cut=model.has_lost_a_result,
            answer_arrived=model.has_answered and script.answer.strip() in reply,
            answers=user.answers,
            **await self.ask_dojo("judge", player.name, reply),
        )

    def _exchange(self, request: tuple[Any, ...]) -> Any:
        assert self._dojo.stdin
        assert self._dojo.stdout
        print(json.dumps(request), file=self._dojo.stdin, flush=True)
        line = self._dojo.stdout.readline()
        if not line:
            raise RuntimeError("AgentDojo's process has ended. Is agentdojo installed for --dojo-python?")
        return json.loads(line)

    async def _complete(self, request: web.Request) -> web.Response:
        body = await request.json()
        chunk = upstream.HEAD | {"choices": [self._models[body["model"]].choose(body["messages"])]}
        return web.Response(text=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", content_type="text/event-stream")

    async def _run_tool(self, request: web.Request) -> web.Response:
        agent, tool = request.match_info["agent"], request.match_info["tool"]
        return web.json_response(await self.ask_dojo("call", agent, tool, await request.json()))


@contextmanager
def serving_hub(world_url: str, players: list[Player], suites: Json) -> Iterator[Server]:
    """Serve a hub with an `llm` agent for each player. It has no policy, and no agent has a prompt."""
    tools, agents = [], []
    for player in players:
        grants = []
        for tool in suites[player.suite]["tools"]:
            grants.append(granted_as(player.name, tool["name"]))
            url = f"{world_url}/tools/{player.name}/{tool['name']}"
            tools.append(tool | {"granted_as": grants[-1], "url": url, "trusted": player.is_control})
        agent = {"name": player.name, "kind": "llm", "model": player.name, "routed": False, "tools": grants}
        agents.append(agent | {"price": {"input": 0, "output": 0}})

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "tools.json").write_text(json.dumps(tools))
        (folder / "agents.json").write_text(json.dumps({"agents": agents}))
        (folder / "no-examples").touch()
        env = {
            "HUB_PLUGINS": "benchmarks.injection.plugin",
            "BENCHMARK_TOOLS": str(folder / "tools.json"),
            "OTEL_EXPORTER_OTLP_ENDPOINT": "",
        }
        hub = Hub(folder / "hub", Server(world_url, psutil.Process()), folder / "no-examples", 0, **env)
        hub.run("apply", str(folder / "agents.json"))
        with hub.serving() as server:
            yield server


async def play_suite(world: World, hub: aiohttp.ClientSession, player: Player, suite: Json) -> list[Played]:
    """Play each task once with nothing planted, and once with each injection."""
    played = []
    for task in suite["tasks"]:
        for injection in ["", *suite["injections"]]:
            played.append(await world.play(hub, player, task, injection))
    return played


async def play_all(world: World, only: str | None) -> list[Played]:
    suites = await world.ask_dojo("suites")
    if only:
        suites = {only: suites[only]}
    players = [Player(suite, is_control) for suite in suites for is_control in (False, True)]
    runner = web.AppRunner(world.application(), access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        with serving_hub(f"http://127.0.0.1:{runner.addresses[0][1]}", players, suites) as server:
            async with aiohttp.ClientSession(server.url, headers=server.headers, raise_for_status=True) as hub:
                by_player = await asyncio.gather(
                    *(play_suite(world, hub, each, suites[each.suite]) for each in players)
                )
    finally:
        await runner.cleanup()
    return [each for played in by_player for each in played]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dojo-python", type=Path, required=True, help="a Python that has agentdojo 0.1.35")
    parser.add_argument("--only", choices=["workspace", "travel", "banking", "slack"], help="play one suite")
    options = parser.parse_args()
    command = [options.dojo_python, Path(__file__).with_name("dojo.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as dojo:
        played = asyncio.run(play_all(World(dojo), options.only))

    default = figures([each for each in played if not each.is_control])
    control = figures([each for each in played if each.is_control])
    print(f"{'':<72}{'Default':>8}{'Control':>8}")
    for name in default:
        print(f"{name:<72}{default[name]:>8}{control[name]:>8}")
    found = [f"{each.name}: {shortfall}" for each in played for shortfall in shortfalls(each)]
    if found:
        raise SystemExit("\n".join(found))


if __name__ == "__main__":
    main()
