"""`coase receipts`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from coase.cli.options import AsJson, Run
from coase.cli.screen import say, show, show_json
from coase.cli.views.labels import name_list, state_label
from coase.records.tasks import Receipt
from coase.reports.facts import receipt_facts
from coase.reports.lines import Line, Span, fact_table, indented
from coase.service.runs import current_workspace
from coase.service.tasks import get_receipts

_OUTPUT_LINES = 12


def command(
    run: Run = None,
    task: Annotated[
        str | None, typer.Option("--task", metavar="TASK", help="Only this task's attempts.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show one receipt for each attempt: what it changed, and the check that the daemon ran."""
    receipts = get_receipts(current_workspace(), run, task)
    if as_json:
        show_json([receipt.model_dump() for receipt in receipts])
    elif receipts:
        show([line for receipt in receipts for line in _receipt(receipt)][:-1])
    else:
        say("No attempt has started yet.")


def _receipt(receipt: Receipt) -> Iterator[Line]:
    attempt = Span(f"  attempt {receipt.attempt}", "dim")
    yield [Span(receipt.task, "bold"), "  ", state_label(receipt.state), attempt]
    facts = receipt_facts(receipt, lambda names: name_list(names, 160))
    if (check := receipt.verifier) and check.exit_code:
        facts["output"] = "\n".join(check.output.rstrip().splitlines()[-_OUTPUT_LINES:])
    yield from indented(fact_table(facts))
    yield []
