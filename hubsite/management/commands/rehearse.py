import asyncio
import json
import sys
from collections.abc import Iterator
from typing import Any

from django.core.management.base import CommandError, CommandParser
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress

from agents.support import database
from agents.support.text import excerpt
from hubsite.management.base import HubCommand
from hubsite.management.terminal import local_hub, printable
from hubsite.templatetags.hub import duration, in_words
from hubsite.templatetags.rehearsals import GATE_WORDS
from routing.access.permissions import Actor
from routing.access.rights import terminal_access
from routing.errors import Rejected
from routing.hub import Hub
from routing.models import Rehearsal
from routing.models.rehearsal import RehearsalStatus
from routing.rehearsal import store
from routing.rehearsal.order import DEFAULT_LAST, DEFAULT_MAX_COST, Order, Target
from routing.rehearsal.report import UNCOUNTED, Change, Item, Report
from routing.support.amounts import budget_in_dollars, in_dollars
from routing.support.word_changes import Run, word_changes

ACTIONS_CHANGED = 1
NOT_REHEARSED = 2


class Command(HubCommand):
    help = "Answer an agent's recent messages again with its candidate, running no tool."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.epilog = "It exits with 1 if an action changed, and with 2 if it was stopped or could answer nothing."
        parser.add_argument("agent")
        parser.add_argument(
            "--last", type=int, default=DEFAULT_LAST, metavar="N", help=f"how many messages ({DEFAULT_LAST})"
        )
        parser.add_argument(
            "--max-cost",
            type=float,
            default=DEFAULT_MAX_COST,
            metavar="USD",
            help=f"call the model no more once it has cost this much ({DEFAULT_MAX_COST:g})",
        )
        parser.add_argument("--baseline", action="store_true", help="rehearse the current version instead")
        parser.add_argument("--json", dest="as_json", action="store_true")

    def handle(self, *, agent: str, last: int, max_cost: float, baseline: bool, as_json: bool, **options: Any) -> None:
        self.prepare_committee()
        with local_hub() as (runner, hub):
            try:
                order = Order(Target.of(hub.snapshot, agent, is_baseline=baseline), last, max_cost)
                self._announce(order)
                runner.run(_rehearse(hub, order))
            except Rejected as error:
                raise CommandError(error, returncode=NOT_REHEARSED) from None
        report = Report.of(Rehearsal.objects.get(pk=order.id))
        if as_json:
            self.stdout.write(json.dumps(report.as_json(), indent=2))
        else:
            self.stdout.write("\n".join(map(printable, _lines(report))))
        if report.early_end:
            self.note(report.early_end)
        if report.changed:
            raise SystemExit(ACTIONS_CHANGED)
        if not report.answered:
            why = "no message could be answered" if report.rehearsal.total else f"the log has no message for {agent}"
            raise CommandError(f"{why}, so this says nothing about its actions", returncode=NOT_REHEARSED)
        if report.rehearsal.state not in (RehearsalStatus.FINISHED, RehearsalStatus.CAPPED):
            raise SystemExit(NOT_REHEARSED)

    def _announce(self, order: Order) -> None:
        target = order.target
        self.note(
            f"Sending up to {order.last} of {target.agent.name}'s logged messages, with their history and tool "
            f"results, to {target.model} at {target.provider}. No tool runs."
        )
        cap = f"The cap on cost is {budget_in_dollars(order.max_cost)}. Ctrl-C stops it."
        self.note(cap if target.has_price else f"{cap} {UNCOUNTED}")


async def _rehearse(hub: Hub, order: Order) -> None:
    """Run the rehearsal under a progress bar. After Ctrl-C there is still a report of what was done."""
    run = await hub.rehearsals.start(order, Actor.at_terminal(), terminal_access())
    columns = ("Rehearsing", BarColumn(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        bar = progress.add_task("", total=run.rehearsal.total)
        try:
            while not run.task.done():
                progress.update(bar, completed=await database.run_until_done(store.cases_done, run.rehearsal))
                await asyncio.wait([run.task], timeout=0.2)
        except asyncio.CancelledError:
            run.stop(RehearsalStatus.STOPPED)
            await asyncio.wait([run.task])


def _lines(report: Report) -> Iterator[str]:
    rehearsal, replayed = report.rehearsal, len(report.items)
    yield f"Actions: changed in {len(report.changed)} of {replayed} replayed messages"
    for item in report.changed:
        yield _heading(item)
        yield from (f"    {_change_in_words(change)}" for change in item.changes)
    if report.cut_short:
        yield f"  {report.cut_short} ended at a read that the log has no result for, and might have gone on to act."

    yield f"\nFailures: {len(report.failed)}, against {report.failed_before} in the log"
    for item in report.failed:
        yield _heading(item)
        yield f"    {excerpt(item.after.error, 300)}"

    cost = in_dollars(rehearsal.cost, rehearsal.unpriced)
    yield f"\nCost: {cost}, with a cap of {budget_in_dollars(rehearsal.max_cost)}"
    if report.comparable:
        yield f"  Over the {len(report.comparable)} that both sides took to their end:"
        for name, totals in (("logged", report.before), ("rehearsed", report.after)):
            cost = in_dollars(totals.usage.cost, totals.usage.unpriced)
            yield f"    {name:10} {cost}, and a median of {duration(totals.median_ms)} in the model"

    different = [item for item in report.items if not (item.is_same or item.has_failed)]
    yield f"\nAnswers: {len(different)} of {report.answered} differ, in their words or their calls"
    for item in different:
        before, after = word_changes(item.before.response, item.after.response)
        yield _heading(item)
        yield f"    logged:    {_marked(before, '[-{}-]')}"
        yield f"    rehearsed: {_marked(after, '{{+{}+}}')} {item.how_it_ends}".rstrip()
        if not item.after.response and item.after.calls:
            last = item.after.calls[-1]
            yield f"    last call: {last.tool} {_arguments(last.args)}"

    if report.reasons:
        yield "\nNot replayed:"
        yield from (f"  {count}: {reason}" for count, reason in report.reasons)
    yield f"\nThe hub shows this report at /rehearsals/{rehearsal.pk}/"


def _heading(item: Item) -> str:
    complaint = " (thumbs-down)" if item.decision.good is False else ""
    return f'  {item.decision.pk}{complaint} "{excerpt(item.message, 80)}"'


def _change_in_words(change: Change) -> str:
    arguments = " -> ".join(_arguments(call.args) for call in (change.before, change.after) if call)
    words = f"{in_words(change.kind)}: {change.tool} {arguments}"
    if change.after:
        words += f". The gate {GATE_WORDS[change.after.verdict][0]}. {change.after.why}"
    return words.rstrip()


def _arguments(args: Any) -> str:
    """Sort the keys, so that two calls can be compared by eye. PostgreSQL does not keep their order."""
    return excerpt(json.dumps(args, ensure_ascii=False, sort_keys=True), 500)


def _marked(runs: list[Run], mark: str) -> str:
    """Return the text on one line, with its changed words marked as `git diff --word-diff` does."""
    pieces = []
    for text, is_changed in runs:
        words = text.rstrip()
        pieces.append(mark.format(words) + text[len(words) :] if is_changed and words else text)
    return " ".join("".join(pieces).split()) or "(nothing)"
