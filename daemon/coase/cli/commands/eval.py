"""`coase eval`."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import anyio
import typer
from rich.live import Live

from coase.api.status import Status
from coase.cli.options import AsJson
from coase.cli.prompts import with_consent
from coase.cli.screen import Screen, show, show_json
from coase.cli.signals import sigterm_as_ctrl_c
from coase.evals.grading import Grader
from coase.evals.page import eval_page
from coase.evals.ranking import CellSummary, rank_cells
from coase.evals.results import EvalResults
from coase.evals.runner import EvalRunner
from coase.evals.suite import Suite
from coase.records.amounts import cost, duration, money, percent, short_commit
from coase.records.errors import CoaseError
from coase.records.text import count, one_line
from coase.reports.lines import Line, Span, header, paragraph, section, table
from coase.service.reporting import load_history
from coase.service.runs import current_workspace

_PAGE = "report.html"
_HEADINGS = ("CELL", "SCORE", "RANGE", "COST", "TIME", "VERIFIED", "LINES", "CONFLICTS", "HOTTEST")


def command(
    path: Annotated[Path, typer.Argument(metavar="SUITE", help="The suite's TOML file.")],
    budget: Annotated[
        float | None, typer.Option(metavar="USD", help="The total, in place of the suite's.")
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option("--results", metavar="FOLDER", help="By default SUITE-results, beside it."),
    ] = None,
    grade: Annotated[
        str | None, typer.Option(metavar="RUN", help="Only grade this run of your workspace.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Build one spec with several models and modes, and grade each run on held-out tests.

    \b
        spec = "SPEC.md"
        repository = "start"     # leave it out to start from nothing
        budget = 40              # USD, for all the runs together
        repeats = 2
        [grader]
        folder = "held-out"      # no agent sees it
        command = "python -m pytest -q held-out"
        [matrix]
        mode = ["tree", "solo"]  # also planner, worker and workers

    The same command goes on from where it stopped. It exits with 1 if some runs are not graded.
    """
    if budget is not None and not 0 < budget < math.inf:
        raise CoaseError(f"`--budget` should be an amount above 0, not {budget}.")
    suite = Suite.read(path)
    if grade:
        _grade(suite, grade, as_json)
        return
    folder = folder or path.with_name(f"{path.stem}-results")
    results = with_consent(lambda: _compare(suite, folder, budget or suite.config.budget))
    (folder / _PAGE).write_text(eval_page(results), encoding="utf-8")
    if as_json:
        show_json(results.model_dump())
    else:
        show(_ending(results, folder))
    raise typer.Exit(1 if results.outstanding else 0)


def _compare(suite: Suite, folder: Path, budget: float) -> EvalResults:
    screen = Screen(sys.stderr)
    live = Live(console=screen.console, auto_refresh=False, transient=True)

    def draw(status: Status) -> None:
        done, total = status.progress
        spent = f"{duration(status.seconds)}  {cost(status.cost)}"
        live.update(f"  {spent}  {done:,} of {count(total, 'task')} verified", refresh=True)

    runner = EvalRunner(suite, folder, os.environ, screen.say, draw)
    with sigterm_as_ctrl_c(), runner.opened(budget), live:
        try:
            runner.run()
        except KeyboardInterrupt:
            screen.say("Stopped, with all work kept.")
    return runner.results


def _grade(suite: Suite, run: str, as_json: bool) -> None:
    places, grader = current_workspace(), Grader.of(suite, os.environ)
    history = load_history(places, run)
    points = with_consent(lambda: anyio.run(grader.grade, places, history))
    if as_json:
        show_json([each.model_dump() for each in points])
        return
    rows: list[Line] = [
        [short_commit(p.commit), duration(p.seconds), money(p.usd), percent(p.score)]
        for p in points
    ]
    show(table([header("COMMIT", "TIME", "COST", "SCORE"), *rows], right={1, 2, 3}))
    show(paragraph(points[-1].problem or points[-1].output))


def _ending(results: EvalResults, folder: Path) -> Iterator[Line]:
    if rows := [_row(each) for each in rank_cells(results)]:
        yield from section("Standings", table([header(*_HEADINGS), *rows], right=range(1, 8)))
    yield []
    spent = f"{cost(results)} of {money(results.budget)} is spent"
    yield [f"{spent}. The report is ", Span(str(folder / _PAGE), "cyan")]
    if results.outstanding:
        left = count(results.outstanding, "run")
        yield [f"{left} to go. The same command goes on, and `--budget` sets a new total."]


def _row(summary: CellSummary) -> Line:
    low, high = min(summary.scores), max(summary.scores)
    return [
        str(summary.cell),
        Span(percent(summary.score), "bold"),
        f"{percent(low)} to {percent(high)}" if low < high else "",
        cost(summary),
        duration(summary.seconds),
        f"{summary.verified} of {len(summary.trials)}",
        f"{summary.lines:,.0f}",
        f"{summary.conflicts:g}",
        one_line(summary.hottest_file),
    ]
