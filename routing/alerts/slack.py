"""An alert as one message that reads well by itself."""

import html
from datetime import datetime
from typing import Any

from agents.support.text import excerpt
from routing.models import Alert
from routing.models.alerts import AlertType
from routing.support.amounts import budget_in_dollars

_LINKS = {
    "agent": "See the agent",
    "approval": "Open approvals",
    "budget": "See the spending",
    "candidate": "See the comparison",
    "webhook": "Deliveries",
}


def text(alert: Alert, url: str) -> str:
    return f"{_sentence(AlertType(alert.type), alert.data)} <{url}|{_LINKS[alert.type.partition('.')[0]]}>"


def _sentence(event: AlertType, data: dict[str, Any]) -> str:
    match event:
        case AlertType.AGENT_DOWN:
            again = " again" if data["in_a_row"] > 1 else ""
            return f"The agent {_literal(data['agent'])} is down{again}: {_literal(data['cause'], 300)}."
        case AlertType.AGENT_UP:
            return f"The agent {_literal(data['agent'])} is back, after {_duration(data['down_seconds'])}."
        case AlertType.APPROVAL_WAITING:
            approvers = ", ".join(map(_literal, data["approvers"])) or "staff"
            return f"{_call(data)} waits for approval by {approvers}, until {_moment(data['expires'])}."
        case AlertType.APPROVAL_DECIDED if data["status"] == "expired":
            return f"{_call(data)} has expired, since nobody decided in time."
        case AlertType.APPROVAL_DECIDED:
            return f"{_call(data)} was {data['status']} by {_literal(data['decided_by'])}."
        case AlertType.BUDGET_WARNING:
            return f"{_spender(data)} has passed 80% of {_budget(data)}: {budget_in_dollars(data['spent_usd'])} so far."
        case AlertType.BUDGET_SPENT:
            return f"{_spender(data)} has spent {_budget(data)}, and is refused until {_moment(data['resets'])}."
        case AlertType.CANDIDATE_STOPPED:
            return f"The candidate of the agent {_literal(data['agent'])} has been stopped. {data['reason']}"
        case AlertType.TEST:
            return f"This is a test of Agent Hub's webhook {_literal(data['webhook'])}, sent by {_literal(data['by'])}."


def _literal(words: str, length: int = 80) -> str:
    """Escaped, so that it can ping nobody, and as code, so that it is given no format or link."""
    shown = "".join(char for char in excerpt(words, length) if char.isprintable()).replace("`", "'")
    return f"`{html.escape(shown, quote=False) or '?'}`"


def _call(data: dict[str, Any]) -> str:
    through = f" by the agent {_literal(data['agent'])}" if data["agent"] else ""
    return f"A call to {_literal(data['tool'])}{through} for {_literal(data['user'] or data['caller'])}"


def _spender(data: dict[str, Any]) -> str:
    return f"The {data['kind']} {_literal(data['name'])}"


def _budget(data: dict[str, Any]) -> str:
    period = "today's" if data["period"] == "day" else "this month's"
    return f"{period} budget of {budget_in_dollars(data['budget_usd'])}"


def _moment(iso: str) -> str:
    moment = datetime.fromisoformat(iso)
    return f"{moment:%b} {moment.day}, {moment:%H:%M} UTC"


def _duration(seconds: int) -> str:
    if seconds < 120:
        return f"{seconds} s"
    return f"{seconds // 60} minutes" if seconds < 7200 else f"{seconds // 3600} hours"
