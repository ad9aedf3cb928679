"""`coase resume`."""

import os
from typing import Annotated

import typer

from coase.cli.follow import take_up
from coase.cli.options import AsJson, Detach, Run, overrides
from coase.config.loading import load_layers
from coase.records.runs import Caller
from coase.service.runs import workspace


def command(
    run: Run = None,
    budget: Annotated[
        float | None, typer.Option(metavar="USD", help="The new total, with what is spent.")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(metavar="N", help="The new total, with the time used.")
    ] = None,
    detach: Detach = False,
    as_json: AsJson = False,
) -> None:
    """Go on with a run from each agent's last turn, and follow it until it ends.

    The configuration and your keys are read again.
    """
    places = workspace()
    flags = overrides(budget={"usd": budget, "minutes": minutes})
    load_layers(places.root, flags)  # A bad setting is refused before a daemon is started.
    caller = Caller(environ=dict(os.environ), overrides=flags)
    raise typer.Exit(take_up(places, run, caller, detach=detach, as_json=as_json))
