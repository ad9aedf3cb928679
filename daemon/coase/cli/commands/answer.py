"""`coase answer`."""

from typing import Annotated

import typer

from coase.cli.options import InRun
from coase.cli.steering import steer
from coase.records.steering import Answer


def command(
    question: Annotated[
        str, typer.Argument(metavar="ID", help="The question's id, as `status` shows it.")
    ],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Your answer.")],
    run: InRun = None,
) -> None:
    """Answer a planner's question. Until you do, it works on its stated assumption."""
    steer(run, Answer(question=question, text=text))
