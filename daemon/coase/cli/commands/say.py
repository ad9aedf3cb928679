"""`coase say`."""

from typing import Annotated

import typer

from coase.cli.options import InRun
from coase.cli.steering import steer
from coase.records.steering import Say


def command(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What to say.")],
    to: Annotated[
        str | None,
        typer.Option(metavar="TASK", help="Whose agent to tell, if not the root planner."),
    ] = None,
    run: InRun = None,
) -> None:
    """Send a message to the root planner, or to another task's agent."""
    steer(run, Say(text=text, to=to))
