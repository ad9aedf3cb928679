"""`coase daemon`."""

import typer

from coase.api import lifetime, process, wire
from coase.cli.options import AsJson
from coase.cli.screen import say, show_json
from coase.config.places import Places
from coase.service.runs import current_workspace

command = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    help="The process that executes this workspace's runs. It starts when it is needed and "
    "exits when it is idle, so you seldom need these.",
)


@command.command()
def start(as_json: AsJson = False) -> None:
    """Start the daemon now, so that a run need not wait for it."""
    places = current_workspace()
    with lifetime.summon(places) as connection:
        _describe(places, connection.greeting, as_json)


@command.command()
def stop(as_json: AsJson = False) -> None:
    """Stop the daemon. `coase resume` goes on with its runs."""
    places = current_workspace()
    stopped = lifetime.dismiss(places)
    if as_json or not stopped:
        _describe(places, None, as_json)
    elif stopped.busy:
        say("The daemon has stopped. `coase resume` goes on with the run that it interrupted.")
    else:
        say("The daemon has stopped.")


@command.command()
def status(as_json: AsJson = False) -> None:
    """Say whether the daemon is running, and where its log is."""
    places = current_workspace()
    _describe(places, lifetime.greet(places), as_json)


def _describe(places: Places, daemon: wire.Greeting | None, as_json: bool) -> None:
    log = process.log_path(places)
    if as_json:
        found = daemon.model_dump() if daemon else {"pid": None}
        show_json({"running": bool(daemon), **found, "socket": str(places.socket), "log": str(log)})
    elif daemon:
        doing = "busy" if daemon.busy else "idle"
        say(f"The daemon is {doing}: process {daemon.pid}, Coase {daemon.version}.")
        say(f"Its log is {log}.")
    else:
        say("No daemon is running.")
