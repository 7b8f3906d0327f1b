"""What a conversation with Claude costs with prompt caching, as a share of what it costs without.

.venv/bin/python -m benchmarks.caching

A real hub calls a provider on loopback, which bills by Anthropic's published rule. Four characters are a token.
"""

import hashlib
import json
import random
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import psutil
import requests

from benchmarks.load.servers import Hub, Server

Json = dict[str, Any]

TURNS = 20
PROMPT_TOKENS = 4000
MESSAGE_TOKENS = 40
REPLY_TOKENS = (100, 300, 600)
ROUTES = {"Anthropic": "messages", "OpenRouter": "chat"}
CHARS_PER_TOKEN = 4

# In dollars for a million tokens: a read is 0.1 of the input price, and a write 1.25.
PRICE = {"input": 3.0, "output": 15.0, "cached_input": 0.3, "cache_write": 3.75}
MIN_CACHED_TOKENS = 1024
LOOK_BACK_BLOCKS = 20

_RECORDED_COST = "from routing.models import Decision; print(sum(each.cost for each in Decision.objects.all()))"

WORDS = ("order", "refund", "the", "of", "invoice", "when", "delivery", "policy", "a", "customer", "may", "is")


def prose(tokens: int, seed: str) -> str:
    words = random.Random(seed).choices(WORDS, k=tokens * 2)
    return " ".join(words)[: tokens * CHARS_PER_TOKEN - 1] + "."


def around(tokens: int, turn: int) -> int:
    """Return a length between half and one and a half times `tokens`. Every five turns have that mean."""
    return tokens * (2, 6, 4, 3, 5)[turn % 5] // 4


@dataclass
class Account:
    """This is one conversation's cache and bill. No entry expires, since the turns are under five minutes apart."""

    reply_tokens: int = 0
    entries: set[str] = field(default_factory=set)
    turns: int = 0
    input_cost: float = 0
    output_cost: float = 0

    @property
    def cost(self) -> float:
        return self.input_cost + self.output_cost

    def answer(self, body: Json) -> tuple[str, dict[str, int]]:
        """Return the reply, and its tokens by the names of their prices."""
        tokens = self._read_prompt(body)
        self.input_cost += sum(count * PRICE[name] for name, count in tokens.items()) / 1e6
        tokens["output"] = around(self.reply_tokens, self.turns)
        self.output_cost += tokens["output"] * PRICE["output"] / 1e6
        self.turns += 1
        return prose(tokens["output"], f"reply {self.turns}"), tokens

    def _read_prompt(self, body: Json) -> dict[str, int]:
        """An entry is written only at a mark, and is found only from a mark at most 20 blocks after it."""
        prefixes: list[tuple[str, int]] = []
        marks = []
        digest = hashlib.sha256()
        length = 0
        for role, block in blocks_of(body):
            if block.pop("cache_control", None):
                marks.append(len(prefixes))
            digest.update(json.dumps([role, block]).encode())
            length += len(block["text"]) // CHARS_PER_TOKEN
            prefixes.append((digest.hexdigest(), length))
        if len(marks) > 4:
            raise ValueError("a request may have only four marks")

        read = cached = 0
        for mark in marks:
            for prefix, tokens in prefixes[max(mark + 1 - LOOK_BACK_BLOCKS, 0) : mark + 1]:
                if prefix in self.entries:
                    read = max(read, tokens)
        for mark in marks:
            prefix, tokens = prefixes[mark]
            if tokens >= MIN_CACHED_TOKENS:
                self.entries.add(prefix)
                cached = tokens
        return {"cached_input": read, "cache_write": cached - read, "input": length - cached}


def blocks_of(body: Json) -> Iterator[tuple[str, Json]]:
    for message in [{"role": "system", "content": body.get("system", [])}, *body["messages"]]:
        content = message["content"]
        if isinstance(content, str):
            content = [{"type": "text", "text": content}]
        for block in content:
            yield message["role"], block


def as_message(text: str, tokens: dict[str, int]) -> Json:
    usage = {
        "input_tokens": tokens["input"],
        "cache_read_input_tokens": tokens["cached_input"],
        "cache_creation_input_tokens": tokens["cache_write"],
        "output_tokens": tokens["output"],
    }
    return {"type": "message", "content": [{"type": "text", "text": text}], "stop_reason": "end_turn", "usage": usage}


def as_completion(text: str, tokens: dict[str, int]) -> Json:
    usage = {
        "prompt_tokens": tokens["input"] + tokens["cached_input"] + tokens["cache_write"],
        "prompt_tokens_details": {"cached_tokens": tokens["cached_input"], "cache_write_tokens": tokens["cache_write"]},
        "completion_tokens": tokens["output"],
    }
    return {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}], "usage": usage}


# Each conversation has a model of its own, so that none finds another's entries.
accounts: dict[str, Account] = defaultdict(Account)


class Provider(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        shape = as_message if self.path == "/v1/messages" else as_completion
        reply = json.dumps(shape(*accounts[body["model"]].answer(body))).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(reply)

    def log_message(self, *args: Any) -> None:
        pass


def configuration(url: str) -> Json:
    agents = []
    for api in ROUTES.values():
        for length in REPLY_TOKENS:
            for mode, parameters in (("cached", {}), ("uncached", {"cache_control": None})):
                name = f"{api}-{length}-{mode}"
                model = {"provider": api, "model": f"claude-{name}", "parameters": parameters, "price": PRICE}
                agents.append({"name": name, "kind": "llm", "prompt": prose(PROMPT_TOKENS, "prompt"), **model})
    providers = [{"name": api, "api": api, "base_url": f"{url}/v1"} for api in ROUTES.values()]
    return {"providers": providers, "agents": agents}


def converse(server: Server, agent: str, reply_tokens: int) -> Account:
    account = accounts[f"claude-{agent}"] = Account(reply_tokens)
    for turn in range(TURNS):
        message = prose(around(MESSAGE_TOKENS, turn), f"message {turn}")
        body = {"message": message, "agent": agent, "conversation": agent}
        response = requests.post(f"{server.url}/api/chat", json=body, headers=dict(server.headers), timeout=60)
        response.raise_for_status()
    if account.turns != TURNS:
        raise SystemExit(f"{agent} called its model {account.turns} times in {TURNS} turns")
    return account


def report(server: Server) -> None:
    print("| Through | Mean reply, tokens | Uncached | Cached | Ratio | Ratio of input alone |")
    print("|---|---|---|---|---|---|")
    for route, api in ROUTES.items():
        for length in REPLY_TOKENS:
            without = converse(server, f"{api}-{length}-uncached", length)
            cached = converse(server, f"{api}-{length}-cached", length)
            ratios = f"{cached.cost / without.cost:.3f} | {cached.input_cost / without.input_cost:.3f}"
            print(f"| {route} | {length} | ${without.cost:.3f} | ${cached.cost:.3f} | {ratios} |")


def main() -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider, tempfile.TemporaryDirectory() as name:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        mock = Server(f"http://127.0.0.1:{provider.server_port}", psutil.Process())
        folder = Path(name)
        no_examples = folder / "examples.jsonl"
        no_examples.touch()
        hub = Hub(folder, mock, no_examples, HUB_ENCODER="none", OTEL_EXPORTER_OTLP_ENDPOINT="")
        config = folder / "caching.json"
        config.write_text(json.dumps(configuration(mock.url)))
        hub.run("apply", str(config))
        with hub.serving() as server:
            report(server)
        recorded = float(hub.run("shell", "--no-imports", "-c", _RECORDED_COST))
        billed = sum(account.cost for account in accounts.values())
        print(f"\nThe provider billed ${billed:.4f} in all, and the hub recorded ${recorded:.4f}.")
        provider.shutdown()


if __name__ == "__main__":
    main()
