"""How the status, an evaluation and a replay look in the terminal."""

import sys
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text as Styled

from agents.support.text import excerpt
from hubsite.management.terminal import printable
from routing.learning.replay import Replay
from routing.support.amounts import in_dollars

LINES = 15


def print_evaluation(report: dict[str, Any], threshold: float) -> None:
    latency = report["latency_ms"]
    figures = [
        ("Accuracy", "accuracy", f"of {report['messages']:,} messages"),
        ("Closed accuracy", "closed_accuracy", "top agent, on messages in scope"),
        ("Out-of-scope recall", "out_of_scope_recall", "sent to fallback when they should be"),
        ("Calibration error", "calibration_error", "mean gap between confidence and being right"),
        ("Decided locally", "local_share", f"at confidence {threshold:g} or more"),
        ("  of which right", "local_precision", ""),
        ("Switches caught", "switch_accuracy", "turns whose agent differs from the last"),
        ("Several requests", "split_accuracy", "all of their agents found"),
        ("Wrongly split", "wrongly_split", "single requests"),
    ]
    rows = [(name, _percent(report[key]), note) for name, key, note in figures if report[key] is not None]
    rows.append(("Latency", f"{latency['p50']:.1f} ms", f"median; {latency['p95']:.1f} ms at the 95th percentile"))
    asked = report["stages"].get("llm")
    if asked:
        rows.append(
            (
                "LLM router",
                f"{asked:,}",
                f"messages; cost: {in_dollars(report['cost_usd'], report['unpriced_requests'])}",
            )
        )
    _print_table(None, rows)
    _print_table(
        ("agent", "messages", "recall", "precision"),
        [
            (row["agent"], row["messages"], _percent(row["recall"]), _percent(row["precision"]))
            for row in report["agents"]
        ],
    )
    _print_table(
        ("most confused", "went to", "times"),
        [(row["label"], row["intent"], row["count"]) for row in report["confused"]],
    )
    misses = [
        (row["line"], excerpt(row["text"], 60), row["label"], " + ".join(row["intents"]), f"{row['confidence']:.0%}")
        for row in report["misses"][:LINES]
    ]
    _print_table(("line", "most confident misses", "label", "went to", "confidence"), misses)
    more = len(report["misses"]) - LINES
    if more > 0:
        print(f"and {more:,} more; --json lists them all")


def print_replay(replay: Replay) -> None:
    print(f"Of {replay.replayed:,} recent and labelled messages, {replay.summary()}.")
    rows = [(excerpt(move.text, 60), move.before, move.after or "?", move.effect) for move in replay.moves[:LINES]]
    _print_table(("message", "went to", "would go to", "effect"), rows)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _cell_text(cell: Any) -> str:
    if isinstance(cell, list):
        return " + ".join(cell)
    return str(cell)


def _print_table(headings: tuple[str, ...] | None, rows: list[Any]) -> None:
    if not rows:
        return
    table = Table(*(headings or ()), box=None, pad_edge=False, show_header=bool(headings))
    for row in rows:
        table.add_row(*(printable(_cell_text(cell)) for cell in row))
    console = Console(highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = 160
    console.print(table, "")


def print_status(status: dict[str, Any]) -> None:
    table = Table(box=None, pad_edge=False)
    table.add_column("agent", overflow="fold")
    table.add_column("state")
    for heading in ("requests", "errors", "p50 ms", "p95 ms", "tokens", "cost"):
        table.add_column(heading, justify="right")
    total: dict[str, Any] = status | {"name": "all", "state": ""}
    for row in (*status["agents"], total):
        state = row["state"].replace("_", " ")
        figures = (row[figure] for figure in ("requests", "errors", "p50_ms", "p95_ms", "tokens"))
        counts = ("-" if figure is None else f"{figure:,.0f}" for figure in figures)
        table.add_row(Styled(row["name"]), state, *counts, in_dollars(row["cost_usd"], row["unpriced_requests"]))
    console = Console(file=sys.stdout, highlight=False)
    console.print(table)
    if router := status["router"]:
        console.print(Styled(f"LLM router: {router['model']}, {router['state'].replace('_', ' ')}"))
    for row in filter(None, (*status["agents"], router)):
        if row["cause"] and row["state"] != "disabled":
            line = f"{row['name']} is {row['state'].replace('_', ' ')}: {row['cause']}"
            console.print(Styled(printable(line)), soft_wrap=True)
    if status["outcomes"]:
        console.print("outcomes: " + ", ".join(f"{count:,} {name}" for name, count in status["outcomes"].items()))
