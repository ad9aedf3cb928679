"""A run's tasks as a tree, cut to the room that there is."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from coase.api.status import TaskStatus
from coase.cli.screen import Line, Span, table
from coase.cli.views import words
from coase.records.tasks import TaskState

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


def task_tree(tasks: Sequence[TaskStatus], room: int | None = None) -> list[Line]:
    """At most `room` lines. The last then counts the tasks that were left out."""
    kept = tasks if room is None or len(tasks) <= room else _most_urgent(tasks, room - 1)
    rows = [_row(task, twig) for task, twig in _branches(kept)]
    lines = list(table(rows, right={2}))
    if len(kept) < len(tasks):
        shown = {task.id for task in kept}
        rest = [task for task in tasks if task.id not in shown]
        lines.append([Span(f"… and {len(rest):,} more: {tally(rest)}", "dim")])
    return lines


def tally(tasks: Sequence[TaskStatus]) -> str:
    """`2 active, 5 verified`."""
    counts = Counter(task.state for task in tasks)
    return ", ".join(
        f"{counts[state]:,} {words.state(state).text}" for state in _URGENCY if counts[state]
    )


def _most_urgent(tasks: Sequence[TaskStatus], room: int) -> list[TaskStatus]:
    """No task is kept without those above it."""
    parents = {task.id: task.parent for task in tasks}
    planners = set(parents.values())

    def urgency(task: TaskStatus) -> int:
        """A planner that is active mostly waits, so it gets in through its tasks, or after them."""
        waits = task.state == "active" and task.id in planners
        return _URGENCY.index("killed" if waits else task.state)

    kept: set[str] = set()
    for task in sorted(tasks, key=urgency):
        chain: list[str] = []
        link: str | None = task.id
        while link and link not in kept:
            chain.append(link)
            link = parents[link]
        if len(kept) + len(chain) <= room:
            kept.update(chain)
    return [task for task in tasks if task.id in kept]


def _branches(tasks: Sequence[TaskStatus]) -> Iterator[tuple[TaskStatus, str]]:
    """Each task, depth first, with the lines that lead to it."""
    children: defaultdict[str | None, list[TaskStatus]] = defaultdict(list)
    for task in tasks:
        children[task.parent].append(task)

    def below(parent: str, trunk: str) -> Iterator[tuple[TaskStatus, str]]:
        for child in children[parent]:
            last = child is children[parent][-1]
            yield child, trunk + ("└ " if last else "├ ")
            yield from below(child.id, trunk + ("  " if last else "│ "))

    for top in children[None]:
        yield top, ""
        yield from below(top.id, "")


def _row(task: TaskStatus, twig: str) -> Line:
    about = task.title + (f" (attempt {task.attempts})" if task.attempts > 1 else "")
    if task.state == "blocked" and task.blocker:
        about = task.blocker
    return [
        twig + words.one_line(task.id, 64),
        words.state(task.state),
        Span(words.cost(task) if task.usd or task.unpriced_calls else "", "dim"),
        words.one_line(about, 80),
    ]
