"""`coase receipts`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from coase.cli.options import AsJson, Run
from coase.cli.screen import Line, Span, indented, say, show, show_json, table
from coase.cli.views import words
from coase.records.errors import CoaseError, did_you_mean
from coase.records.tasks import ON_TRUNK, Evidence, Receipt
from coase.service.runs import read_tasks, workspace

_OUTPUT_LINES = 12


def command(
    run: Run = None,
    task: Annotated[
        str | None, typer.Option("--task", metavar="TASK", help="Only this task's attempts.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show one receipt for each attempt: what it changed, and the check that the daemon ran."""
    tasks = read_tasks(workspace(), run)
    if task is not None and task not in tasks:
        raise CoaseError(f"The run has no task `{task}`.{did_you_mean(task, tasks)}")
    receipts = tasks.receipts() if task is None else tasks[task].receipts
    if as_json:
        show_json([receipt.model_dump() for receipt in receipts])
    elif receipts:
        show([line for receipt in receipts for line in _receipt(receipt)][:-1])
    else:
        say("No attempt has started yet.")


def _receipt(receipt: Receipt) -> Iterator[Line]:
    terms = filter(None, (f"attempt {receipt.attempt}", receipt.owner, words.cost(receipt)))
    title: Line = [Span(receipt.task, "bold"), "  ", words.state(receipt.state)]
    yield [*title, Span(f"  {', '.join(terms)}", "dim")]
    rows: list[Line] = [
        [Span("" if index else label, "dim"), line]
        for label, text in _facts(receipt).items()
        for index, line in enumerate((text or "").splitlines())
    ]
    yield from indented(table(rows))
    yield []


def _facts(receipt: Receipt) -> dict[str, str | None]:
    check, result = receipt.verifier, receipt.result
    kept = "" if receipt.state in ON_TRUNK else " (kept, not on the branch)"
    stopped = receipt.stop_reason if receipt.stop_reason != "goal_met" else None
    decisions = [f"{name} v{version}" for name, version in receipt.context.decisions.items()]
    return {
        "summary": receipt.summary,
        "sections": words.some(receipt.context.sections, 160),
        "decisions": words.some(decisions, 160),
        "changed": words.some(receipt.changed, 160),
        "result": result and f"{words.short(result)}{kept}",
        "check": _verdict(check) if check else None,
        "output": _end_of(check.output) if check and check.exit_code else None,
        "outside scope": receipt.outside_scope,
        "uncited": receipt.uncited,
        "notes": "\n".join(receipt.notes),
        "ended by": ", ".join(filter(None, (receipt.failure_class, stopped))).replace("_", " "),
        "blocker": receipt.blocker,
        "next": receipt.next_action,
    }


def _verdict(check: Evidence) -> str:
    return f"`{check.command}` exited {check.exit_code} on {words.short(check.commit)}"


def _end_of(output: str) -> str:
    return "\n".join(output.rstrip().splitlines()[-_OUTPUT_LINES:])
