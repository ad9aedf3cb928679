"""`coase report`."""

from pathlib import Path
from typing import Annotated

import typer

from coase.cli.options import Run
from coase.cli.screen import say, show
from coase.records.errors import CoaseError
from coase.reports.lines import paragraph
from coase.reports.page import pull_request_description, run_page
from coase.service.reporting import get_report
from coase.service.runs import current_workspace


def command(
    run: Run = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write one page that needs no other file.")
    ] = None,
    markdown: Annotated[
        bool, typer.Option("--markdown", help="Print the description of a pull request.")
    ] = False,
    results: Annotated[
        Path | None,
        typer.Option("--eval", metavar="FOLDER", help="Make the page for this eval's results."),
    ] = None,
) -> None:
    """Report on a run: what was asked, decided and checked, and what it cost.

    Without --html, it prints Markdown.
    """
    if results:
        if run or markdown or not html:
            raise CoaseError(
                "An eval's report is a page: `coase report --eval FOLDER --html FILE`."
            )
        from coase.evals.page import eval_page
        from coase.evals.results import EvalResults

        _write(html, eval_page(EvalResults.read(results)))
        say(f"Wrote {html}.")
        return
    report = get_report(current_workspace(), run)
    if html:
        _write(html, run_page(report))
    if html and not markdown:
        say(f"Wrote {html}.")
    else:
        show(paragraph(pull_request_description(report)))


def _write(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise CoaseError(f"Cannot write {path}: {error.strerror}. Name another file.") from error
