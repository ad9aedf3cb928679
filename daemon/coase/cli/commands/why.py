"""`coase why`."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from coase.cli.screen import Line, Span, indented, say, show, table
from coase.cli.views import words
from coase.git.repository import Repository
from coase.records.errors import CoaseError
from coase.records.text import count
from coase.reports.why import Explanation, explain
from coase.service.runs import open_journal, workspace

_PLACE = re.compile(r"(.+?):(\d{1,9})(?::\d+)?:?")  # A column may follow, as compilers print one.
_SECTIONS_SHOWN = 8


def command(
    place: Annotated[str, typer.Argument(metavar="FILE:LINE", help="Such as src/parser.py:42.")],
) -> None:
    """Show the task that wrote a line, with its spec sections, decisions, check and cost."""
    places = workspace()
    if not (match := _PLACE.fullmatch(place)):
        raise CoaseError(f"Name a line as FILE:LINE, such as `coase why {place}:1`.")
    file = Path(match[1]).resolve()
    if not file.is_relative_to(places.root):
        raise CoaseError(f"{match[1]} is outside the workspace, {places.root}.")
    with open_journal(places) as journal:
        path = file.relative_to(places.root).as_posix()
        found = explain(Repository(places.root), journal, path, int(match[2]))
    if found:
        show(_lines(found))
    else:
        say(f"No run wrote {path}:{match[2]}. `git blame` says who did.")


def _lines(found: Explanation) -> Iterator[Line]:
    title = words.one_line(found.task.title) if found.task else ""
    state = [words.state(found.receipt.state)] if found.receipt else []
    yield [Span(found.task_id, "bold"), f"  {title}  ", *state]
    rows: list[Line] = [
        [Span("" if index else label, "dim"), line]
        for label, lines in _facts(found).items()
        for index, line in enumerate(lines)
    ]
    yield from indented(table(rows))


def _facts(found: Explanation) -> dict[str, list[str]]:
    receipt, merge = found.receipt, found.merge
    check = receipt and receipt.verifier
    sections = [f"{each.id}  {each.title}  ({each.path}:{each.line})" for each in found.sections]
    if len(sections) > _SECTIONS_SHOWN:
        sections[_SECTIONS_SHOWN:] = [f"and {len(sections) - _SECTIONS_SHOWN:,} more"]
    return {
        "run": [f"{found.run}, commit {words.short(found.commit)}"],
        "undone": ["The line came back when this task's change was undone."] if found.undo else [],
        "summary": receipt.summary.splitlines() if receipt else [],
        "spec": sections,
        "decisions": [f"{each.id} v{each.version}  {each.title}" for each in found.decisions],
        "check": [f"`{check.command}` exited {check.exit_code} on {words.short(check.commit)}"]
        if check
        else [],
        "reviews": list(_reviews(found)),
        "merge": [f"{merge.id} ({merge.state}): {words.one_line(merge.summary)}"] if merge else [],
        "cost": [f"{words.cost(found)}, {receipt.owner}"] if receipt else [],
    }


def _reviews(found: Explanation) -> Iterator[str]:
    for lens, rounds in Counter(each.lens for each in found.reviews).items():
        remarks = [remark for each in found.reviews if each.lens == lens for remark in each.remarks]
        yield f"{lens}: {count(len(remarks), 'finding')} in {count(rounds, 'round')}"
        for each in remarks:
            yield f"  {each.severity}, {each.path}:{each.line}: {words.one_line(each.text)}"
