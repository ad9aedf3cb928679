"""`coase diff`."""

import sys
from typing import Annotated

import typer

from coase.cli.options import Run
from coase.cli.screen import show, warn
from coase.cli.views.labels import diff_line
from coase.records.text import count
from coase.service.diffs import run_patch
from coase.service.runs import current_workspace


def command(
    run: Run = None,
    stat: Annotated[bool, typer.Option("--stat", help="Only count each file's lines.")] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Also what has landed and is not yet verified.")
    ] = False,
) -> None:
    """Show what `coase apply` would bring: a run's verified work, as a patch."""
    terminal = sys.stdout.isatty()
    options = ["--stat"] if stat else [] if terminal else ["--binary"]
    patch = run_patch(current_workspace(), run, *options, unverified=everything)
    if terminal:
        show(map(diff_line, patch.content.decode(errors="replace").split("\n")[:-1]))
    else:
        sys.stdout.buffer.write(patch.content)
        sys.stdout.buffer.flush()
    if patch.omitted:
        warn(f"Not yet verified: {count(patch.omitted, 'change')}. Add --all to see them.")
    elif not patch.content:
        warn(f"Run {patch.run} has changed nothing.")
