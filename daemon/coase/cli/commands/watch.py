"""`coase watch`."""

import sys
from typing import Annotated

import typer

from coase.cli.follow import RunFollower
from coase.cli.options import Run
from coase.cli.prompts import can_ask
from coase.cli.screen import Screen, show
from coase.cli.views.summary import in_brief
from coase.service.runs import current_workspace, get_status


def command(
    run: Run = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="Only follow it to its end, as `coase run` does.")
    ] = False,
) -> None:
    """Follow a run live: its tasks, transcripts, board, merges and spend, with keys to steer.

    Leaving, with q or Ctrl-C, lets the run go on.
    """
    places = current_workspace()
    status = get_status(places, run)
    if plain or not (can_ask() and Screen(sys.stdout).is_terminal):
        RunFollower(places).watch(status)
        return
    from coase.cli.fullscreen.app import WatchApp  # Only a terminal loads textual.

    view = WatchApp(places, status)
    if error := view.run():
        raise error
    show(in_brief(view.status))
    raise typer.Exit(view.return_code or 0)
