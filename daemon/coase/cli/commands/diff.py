"""`coase diff`."""

import sys
from typing import Annotated

import typer

from coase.cli.options import Run
from coase.cli.screen import Line, Screen, Span, Style, show
from coase.delivery.unfinished import unverified_changes
from coase.delivery.work import RunWork
from coase.git.repository import Repository
from coase.records.text import count
from coase.service.runs import read_state, workspace

# Whatever the user's settings, the output is a patch that `git apply` takes.
_AS_A_PATCH = ("--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/")
_STYLES: dict[str, Style] = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def command(
    run: Run = None,
    stat: Annotated[bool, typer.Option("--stat", help="Only count each file's lines.")] = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Also what has landed and is not yet verified.")
    ] = False,
) -> None:
    """Show what `coase apply` would bring: a run's verified work, as a patch."""
    places = workspace()
    state = read_state(places, run)
    work = RunWork(Repository(places.root), state)
    later = unverified_changes(state)
    end = state.tip if everything and later else work.end.commit
    terminal = sys.stdout.isatty()
    form = ["--stat"] if stat else [] if terminal else ["--binary"]
    patch = work.git.output("diff", *_AS_A_PATCH, *form, state.base, end, "--")
    if terminal:
        show(map(_coloured, patch.decode(errors="replace").split("\n")[:-1]))
    else:
        sys.stdout.buffer.write(patch)
        sys.stdout.buffer.flush()
    if later and not everything:
        Screen(sys.stderr).say(
            f"Not yet verified: {count(later, 'change')}. Add --all to see them."
        )
    elif not patch:
        Screen(sys.stderr).say(f"Run {state.run} has changed nothing.")


def _coloured(line: str) -> Line:
    return [Span(line, _STYLES.get(line[:1], ""))]
