"""`coase doctor`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from coase.cli.options import AsJson
from coase.cli.screen import say, show, show_json
from coase.records.amounts import null_unknown_costs
from coase.records.text import count
from coase.reports.lines import Span, Style, indented, paragraph
from coase.service.doctor import Diagnosis, diagnose

_STYLES: dict[str, Style] = {"ok": "green", "note": "yellow", "problem": "red"}
_COLUMN = 12
_LIVE = "Also have each model call a tool and read its result, and say what that cost."


def command(
    live: Annotated[bool, typer.Option("--live", help=_LIVE)] = False, as_json: AsJson = False
) -> None:
    """Say what would stop a run from starting here, and how to fix it.

    Without --live, no model is called. The exit status is 1 if there is a problem.
    """
    diagnoses = []
    for diagnosis in diagnose(Path.cwd(), os.environ, live=live):
        diagnoses.append(diagnosis)
        if not as_json:
            _show(diagnosis)
    problems = sum(each.verdict == "problem" for each in diagnoses)
    if as_json:
        show_json(null_unknown_costs([each.as_json() for each in diagnoses]))
    else:
        say(f"\n{count(problems, 'problem')} to fix." if problems else "\nReady for `coase run`.")
    raise typer.Exit(1 if problems else 0)


def _show(diagnosis: Diagnosis) -> None:
    topic, verdict, text, _ = diagnosis
    first, _, rest = text.partition("\n")
    say(topic.ljust(_COLUMN), Span(verdict.ljust(_COLUMN), _STYLES[verdict]), first)
    show(indented(paragraph(rest), 2 * _COLUMN))
