"""`coase status`. It runs in prompts and loops, so it imports little."""

from typing import Annotated

import typer

from coase.cli.options import AsJson, Run
from coase.cli.screen import show, show_json
from coase.cli.views.summary import overview
from coase.service.runs import current_workspace, get_status


def command(
    run: Run = None,
    every_task: Annotated[
        bool, typer.Option("--all", help="List every task, however many there are.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show the state of a run: its tasks, its cost, its conflicts and what waits for you."""
    status = get_status(current_workspace(), run)
    if as_json:
        show_json(status.as_json())
    else:
        show(overview(status, every_task=every_task))
