"""`coase doctor`."""

import os
from pathlib import Path

import typer

from coase.cli.options import AsJson
from coase.cli.screen import Span, Style, indented, paragraph, say, show, show_json
from coase.records.text import count
from coase.service.doctor import Observation, diagnose

_STYLES: dict[str, Style] = {"ok": "green", "note": "yellow", "problem": "red"}
_COLUMN = 12


def command(as_json: AsJson = False) -> None:
    """Say what would stop a run from starting here, and how to mend it.

    No model is called. The exit status is 1 if there is a problem.
    """
    observations = []
    for observation in diagnose(Path.cwd(), os.environ):
        observations.append(observation)
        if not as_json:
            _show(observation)
    problems = sum(each.verdict == "problem" for each in observations)
    if as_json:
        show_json([each._asdict() for each in observations])
    else:
        say(f"\n{count(problems, 'problem')} to mend." if problems else "\nReady for `coase run`.")
    raise typer.Exit(1 if problems else 0)


def _show(observation: Observation) -> None:
    topic, verdict, text = observation
    first, _, rest = text.partition("\n")
    say(topic.ljust(_COLUMN), Span(verdict.ljust(_COLUMN), _STYLES[verdict]), first)
    show(indented(paragraph(rest), 2 * _COLUMN))
