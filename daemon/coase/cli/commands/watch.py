"""`coase watch`."""

import sys
from typing import Annotated

import typer

from coase.cli.asking import can_ask
from coase.cli.attending import Attendant
from coase.cli.looking import look, workspace
from coase.cli.options import Run
from coase.cli.screen import Screen, show
from coase.cli.views.news import News
from coase.cli.views.summary import in_brief


def command(
    run: Run = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="Only follow it to its end, as `coase run` does.")
    ] = False,
) -> None:
    """Follow a run live: its tasks, transcripts, board, merges and spend, with keys to steer.

    Leaving, with q or Ctrl-C, lets the run go on.
    """
    places = workspace()
    status = look(places, run)
    if plain or not (can_ask() and Screen(sys.stdout).is_terminal):
        Attendant(places, News()).watch(status)
        return
    from coase.cli.watching.app import Watch  # A pipe never pays for loading textual.

    view = Watch(places, status)
    if error := view.run():
        raise error
    show(in_brief(view.status))
    raise typer.Exit(view.return_code or 0)
