"""`coase gc`."""

from typing import Annotated

import typer

from coase.cli.screen import say
from coase.service.cleanup import collect_garbage
from coase.service.runs import current_workspace


def command(
    runs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[RUN]...", help="Remove these, whatever their age."),
    ] = None,
    days: Annotated[
        int, typer.Option("--days", min=0, metavar="N", help="Keep the runs of the last N days.")
    ] = 30,
    unapplied: Annotated[
        bool,
        typer.Option(
            "--unapplied", help="Remove runs even if their work is then lost. Yours is kept."
        ),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Remove checkouts and old runs. `why` and `run --changed` then no longer know those runs."""
    places, named = current_workspace(), runs or []
    for sentence in collect_garbage(places, named, days=days, unapplied=unapplied, dry_run=dry_run):
        say(sentence)
