"""Draws a run's tasks as a tree that fits a number of lines."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from coase.api.status import TaskStatus
from coase.cli.views.labels import state_label
from coase.records.amounts import cost
from coase.records.tasks import TaskState
from coase.records.text import one_line
from coase.reports.lines import Line, Span, table

# Where not all fit, those that need the user are kept first, then those that are moving.
_URGENCY: tuple[TaskState, ...] = (
    "needs_review",
    "failed",
    "active",
    "blocked",
    "landed",
    "queued",
    "killed",
    "verified",
)


def task_tree(tasks: Sequence[TaskStatus], max_lines: int | None = None) -> list[Line]:
    """At most `max_lines` lines. The last then counts the tasks that were left out."""
    kept = tasks
    if max_lines is not None and len(tasks) > max_lines:
        kept = _most_urgent(tasks, max_lines - 1)
    rows = [_row(task, prefix) for task, prefix in _with_prefixes(kept)]
    lines = list(table(rows, right={2}))
    if len(kept) < len(tasks):
        shown = {task.id for task in kept}
        rest = [task for task in tasks if task.id not in shown]
        lines.append([Span(f"… and {len(rest):,} more: {count_by_state(rest)}", "dim")])
    return lines


def count_by_state(tasks: Sequence[TaskStatus]) -> str:
    """`2 active, 5 verified`."""
    counts = Counter(task.state for task in tasks)
    return ", ".join(
        f"{counts[state]:,} {state_label(state).text}" for state in _URGENCY if counts[state]
    )


def _most_urgent(tasks: Sequence[TaskStatus], max_lines: int) -> list[TaskStatus]:
    """Picks the tasks to show, each with all of its ancestors."""
    parents = {task.id: task.parent for task in tasks}
    planners = set(parents.values())

    def urgency(task: TaskStatus) -> int:
        """Ranks an active planner low, since it mostly waits for its tasks."""
        waits = task.state == "active" and task.id in planners
        return _URGENCY.index("killed" if waits else task.state)

    kept: set[str] = set()
    for task in sorted(tasks, key=urgency):
        chain: list[str] = []
        link: str | None = task.id
        while link and link not in kept:
            chain.append(link)
            link = parents[link]
        if len(kept) + len(chain) <= max_lines:
            kept.update(chain)
    return [task for task in tasks if task.id in kept]


def _with_prefixes(tasks: Sequence[TaskStatus]) -> Iterator[tuple[TaskStatus, str]]:
    """Yields each task, depth first, with the tree lines to draw before it."""
    children: defaultdict[str | None, list[TaskStatus]] = defaultdict(list)
    for task in tasks:
        children[task.parent].append(task)

    def below(parent: str, indent: str) -> Iterator[tuple[TaskStatus, str]]:
        for child in children[parent]:
            last = child is children[parent][-1]
            yield child, indent + ("└ " if last else "├ ")
            yield from below(child.id, indent + ("  " if last else "│ "))

    for top in children[None]:
        yield top, ""
        yield from below(top.id, "")


def _row(task: TaskStatus, prefix: str) -> Line:
    about = task.title + (f" (attempt {task.attempts})" if task.attempts > 1 else "")
    if task.state == "blocked" and task.blocker:
        about = task.blocker
    return [
        prefix + one_line(task.id, 64),
        state_label(task.state),
        Span(cost(task) if task.usd or task.unpriced_calls else "", "dim"),
        one_line(about, 80),
    ]
