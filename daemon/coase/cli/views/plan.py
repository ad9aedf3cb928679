"""What a `--plan-only` run means to do."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from coase.cli.screen import Line, Span, indented, paragraph, table
from coase.cli.views import words
from coase.journal.progress import RunTasks
from coase.records.tasks import Task

if TYPE_CHECKING:
    from coase.design.decisions import Decision


def plan(tasks: RunTasks) -> Iterator[Line]:
    for top in (each for each in tasks.values() if each.task.parent is None):
        for progress in tasks.descendants(top.id):
            depth = len(list(tasks.ancestors(progress.id))) - 1
            yield from indented(_planned(progress.task), 2 * depth)


def decided(decisions: Iterable["Decision"]) -> Iterator[Line]:
    for each in decisions:
        yield [Span(each.id, "cyan"), f"  {words.one_line(each.title)}"]
        yield from indented(paragraph(each.text))


def _planned(task: Task) -> Iterator[Line]:
    kind = " (to be planned further)" if task.delegates else ""
    yield [Span(task.id, "cyan"), f"  {words.one_line(task.title)}", Span(kind, "dim")]
    yield from indented(paragraph(task.brief))
    facts = {
        "scope": ", ".join(task.scope),
        "check": task.check,
        "after": ", ".join(task.after),
        "covers": ", ".join(task.covers),
        "decisions": ", ".join(task.decisions),
    }
    yield from indented(table([[Span(name, "dim"), fact] for name, fact in facts.items() if fact]))
