"""Shows the tasks and decisions of a `--plan-only` run."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from coase.journal.progress import RunTasks
from coase.records.tasks import Task
from coase.records.text import one_line
from coase.reports.facts import task_facts
from coase.reports.lines import Line, Span, fact_table, indented, paragraph

if TYPE_CHECKING:
    from coase.design.decisions import Decision


def planned_tasks(tasks: RunTasks) -> Iterator[Line]:
    for top in (each for each in tasks.values() if each.task.parent is None):
        for progress in tasks.descendants(top.id):
            depth = len(list(tasks.ancestors(progress.id))) - 1
            yield from indented(_planned(progress.task), 2 * depth)


def planned_decisions(decisions: Iterable["Decision"]) -> Iterator[Line]:
    for each in decisions:
        yield [Span(each.id, "cyan"), f"  {one_line(each.title)}"]
        yield from indented(paragraph(each.text))


def _planned(task: Task) -> Iterator[Line]:
    kind = " (to be planned further)" if task.delegates else ""
    yield [Span(task.id, "cyan"), f"  {one_line(task.title)}", Span(kind, "dim")]
    yield from indented(paragraph(task.brief))
    yield from indented(fact_table(task_facts(task)))
