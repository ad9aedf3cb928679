"""`coase retry`."""

from typing import Annotated

import typer

from coase.cli.options import InRun, TaskId
from coase.cli.steering import steer
from coase.records.steering import Retry


def command(
    task: TaskId,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="Try with this model instead.")
    ] = None,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Tell the agent this first.")
    ] = None,
    run: InRun = None,
) -> None:
    """Give a task another attempt, from its kept draft."""
    steer(run, Retry(task=task, model=model, note=note))
