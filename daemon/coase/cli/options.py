"""Arguments and options that several commands share."""

from typing import Annotated

import typer

Run = Annotated[
    str | None, typer.Argument(metavar="RUN", help="A run's id or branch. By default the latest.")
]
InRun = Annotated[
    str | None, typer.Option("--run", metavar="RUN", help="The run, if not the latest.")
]
TaskId = Annotated[str, typer.Argument(metavar="TASK", help="A task's id, as `status` shows it.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
Detach = Annotated[bool, typer.Option("--detach", help="Return once the run has started.")]
