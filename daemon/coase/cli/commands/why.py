"""`coase why`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from coase.cli.screen import say, show
from coase.cli.views.labels import state_label
from coase.records.amounts import cost, short_commit
from coase.records.errors import CoaseError
from coase.records.text import one_line
from coase.reports.facts import check_result
from coase.reports.lines import Line, Span, fact_table, indented
from coase.reports.why import SECTIONS_SHOWN, UNDONE, Explanation
from coase.service.runs import current_workspace
from coase.service.why import explain_line

_PLACE = re.compile(r"(.+?):(\d{1,9})(?::\d+)?:?")  # A column may follow, as compilers print one.


def command(
    place: Annotated[str, typer.Argument(metavar="FILE:LINE", help="Such as src/parser.py:42.")],
) -> None:
    """Show the task that wrote a line, with its spec sections, decisions, check and cost."""
    places = current_workspace()
    if not (match := _PLACE.fullmatch(place)):
        raise CoaseError(f"Name a line as FILE:LINE, such as `coase why {place}:1`.")
    file = Path(match[1]).resolve()
    if not file.is_relative_to(places.root):
        raise CoaseError(f"{match[1]} is outside the workspace, {places.root}.")
    path = file.relative_to(places.root).as_posix()
    if found := explain_line(places, path, int(match[2])):
        show(_lines(found))
    else:
        say(f"No run wrote {path}:{match[2]}. `git blame` says who did.")


def _lines(found: Explanation) -> Iterator[Line]:
    title = one_line(found.task.title) if found.task else ""
    state = [state_label(found.receipt.state)] if found.receipt else []
    yield [Span(found.task_id, "bold"), f"  {title}  ", *state]
    yield from indented(fact_table(_facts(found)))


def _facts(found: Explanation) -> dict[str, str | None]:
    receipt, merge = found.receipt, found.merge
    sections = [f"{each.id}  {each.title}  ({each.path}:{each.line})" for each in found.sections]
    if len(sections) > SECTIONS_SHOWN:
        sections[SECTIONS_SHOWN:] = [f"and {len(sections) - SECTIONS_SHOWN:,} more"]
    return {
        "run": f"{found.run}, commit {short_commit(found.commit)}",
        "undone": UNDONE if found.undo else None,
        "summary": receipt.summary if receipt else None,
        "spec": "\n".join(sections),
        "exam": "\n".join(f"{id}  {state}" for id, state in [*found.exam.items()][:SECTIONS_SHOWN]),
        "decisions": "\n".join(f"{d.id} v{d.version}  {d.title}" for d in found.decisions),
        "check": check_result(receipt.verifier) if receipt and receipt.verifier else None,
        "reviews": "\n".join(_reviews(found)),
        "merge": f"{merge.id} ({merge.state}): {one_line(merge.summary)}" if merge else None,
        "cost": f"{cost(found)}, {receipt.owner}" if receipt else None,
    }


def _reviews(found: Explanation) -> Iterator[str]:
    for lens, tally, remarks in found.reviews_by_lens():
        yield f"{lens}: {tally}"
        for each in remarks:
            yield f"  {each.severity}, {each.path}:{each.line}: {one_line(each.text)}"
