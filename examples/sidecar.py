"""An agent that runs elsewhere and uses the hub as its sidecar: for routing, and as the only way to its tools.

With the starter committee running:

    export HUB_KEY=$(agenthub keys create sidecar --tools lookup_order,issue_refund)
    python examples/sidecar.py
"""

import json
import os
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

HUB = os.environ.get("HUB_URL", "http://127.0.0.1:8000")


def post(path: str, body: dict[str, Any]) -> tuple[int, Any]:
    headers = {"Authorization": f"Bearer {os.environ['HUB_KEY']}", "Content-Type": "application/json"}
    try:
        with urlopen(Request(HUB + path, json.dumps(body).encode(), headers)) as response:
            return response.status, json.load(response)
    except HTTPError as error:
        return error.code, json.load(error)


if __name__ == "__main__":
    _, routed = post("/api/route", {"message": "Please refund my order"})
    print(f"routed to {routed['intent']}: {routed['reason']}")
    for tool, args in [
        ("lookup_order", {"order_id": "A17"}),  # runs
        ("issue_refund", {"order_id": "A17", "amount": 249}),  # waits: poll GET /api/approvals/ID for the result
        ("issue_refund", {"order_id": "A17", "amount": "10"}),  # text is not an amount
        ("delete_order", {"order_id": "A17"}),  # not granted to this key
    ]:
        status, reply = post(f"/api/tools/{tool}", {"args": args})
        print(f"{status}: {tool} {reply}")
