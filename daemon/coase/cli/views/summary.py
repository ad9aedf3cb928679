"""How a run stands: all of it for `status`, and the part that matters when it ends."""

import textwrap
from collections.abc import Iterator

from coase.api.status import Status, TaskStatus
from coase.cli.screen import Line, Span, indented, paragraph, section, table
from coase.cli.views import words
from coase.cli.views.coordination import coordination, waiting
from coase.cli.views.next_steps import next_steps
from coase.cli.views.tree import tally, task_tree
from coase.records.tasks import ErrorCause, StopReason
from coase.records.text import abridge, count

_TASKS_SHOWN = 40
_TROUBLES_SHOWN = 10
_NOTICES_SHOWN = 5
_WHY: dict[StopReason | None, str] = {
    "human_interrupt": "You interrupted it.",
    "wall_clock": "Its time ran out.",
    "budget_cap": "Its budget ran out.",
    "turn_cap": "It ran out of turns.",
    "no_progress": "It was making no progress.",
    "error_threshold": "An error stopped it.",
    "gave_up": "Its planner gave up.",
}
_ERRORS: dict[ErrorCause | None, str] = {
    "account": "A provider refused its key, its account or a model's name.",
    "harness": "A harness cannot work.",
    "disk": "A disk is full or failing.",
    "cluster": "The cluster can take no commands.",
    "internal": "Coase itself failed.",
    "model": "The provider would not take its requests.",
    "review": "A severe review finding is still open.",
    "conflict": "Its change could not be merged.",
}


def headline(status: Status) -> Line:
    spent = f"{words.cost(status.cost)} of {words.money(status.budget.usd)}"
    return [
        Span(f"Run {status.run}", "bold"),
        "  ",
        words.state(status.state),
        f"  {words.duration(status.seconds)}  {spent}",
    ]


def overview(status: Status, *, every_task: bool = False) -> Iterator[Line]:
    yield headline(status)
    yield from _why(status)
    yield from section("Tasks", task_tree(status.tasks, None if every_task else _TASKS_SHOWN))
    yield from section("Notices", _notices(status))
    yield from _account(status)
    yield from section("Coordination", coordination(status))
    yield from _outlook(status)


def ending(status: Status, *, advise: bool = True) -> Iterator[Line]:
    yield []
    yield headline(status)
    yield from _why(status)
    yield from _account(status)
    if advise:
        yield from _outlook(status)


def in_brief(status: Status) -> Iterator[Line]:
    yield headline(status)
    yield from section("Next", next_steps(status))


def _account(status: Status) -> Iterator[Line]:
    if not status.plan_ready:
        yield from section("Verified", _verified(status))
    yield from section("Not verified", _not_verified(status))
    yield from section("Cost", _cost(status))


def _outlook(status: Status) -> Iterator[Line]:
    yield from section("Waiting for you", waiting(status))
    yield from section("Next", next_steps(status))


def _why(status: Status) -> Iterator[Line]:
    if status.state != "verified":
        reason = _ERRORS.get(status.error_cause) or _WHY.get(status.stop_reason, "")
        yield from paragraph(abridge(status.detail, 2000) or reason)


def _notices(status: Status) -> Iterator[Line]:
    for notice in status.notices[-_NOTICES_SHOWN:]:
        yield from paragraph(notice)


def _verified(status: Status) -> Iterator[Line]:
    done = [task.id for task in status.tasks if task.state == "verified"]
    if done:
        yield [f"{len(done):,} of {count(len(status.tasks), 'task')}: {words.some(done)}"]
    if status.state == "verified":
        check = f"`{words.one_line(status.verify)}`" if status.verify else "The checker"
        excused = ", but for the excused tests" if status.excused else ""
        yield [f"{check} passes on {status.branch} at {words.short(status.green)}{excused}"]
    elif status.green != status.base:
        yield [f"The last good commit on {status.branch} is {words.short(status.green)}"]


def _not_verified(status: Status) -> Iterator[Line]:
    troubled = [task for task in status.tasks if task.state in ("failed", "killed", "needs_review")]
    for task in troubled[:_TROUBLES_SHOWN]:
        yield from _trouble(task)
    told = {task.id for task in troubled[:_TROUBLES_SHOWN]}
    rest = [task for task in status.tasks if task.state != "verified" and task.id not in told]
    if rest and status.state != "running" and not status.plan_ready:
        yield [f"{tally(rest)}: {words.some([task.id for task in rest])}"]
    for name, reason in list(status.set_aside.items())[:_TROUBLES_SHOWN]:
        yield [f"Section {words.one_line(name)} was set aside: {words.one_line(reason, 200)}"]
    if others := list(status.set_aside)[_TROUBLES_SHOWN:]:
        yield [f"Also set aside: {words.some(others)}"]
    if status.excused:
        yield [f"Excused, as they failed before the run: {words.some(status.excused)}"]


def _trouble(task: TaskStatus) -> Iterator[Line]:
    yield [f"{task.id}  ", words.state(task.state), f"  {words.one_line(task.title)}"]
    blocker = textwrap.fill(words.one_line(task.blocker or "", 400), 76)
    yield from indented(paragraph(blocker))
    yield from indented(paragraph(task.next_action or "", "dim"))


def _cost(status: Status) -> Iterator[Line]:
    rows: list[Line] = [
        [
            role,
            words.cost(usage),
            count(usage.calls, "call"),
            Span(f"{usage.input_tokens:,} tokens in" if usage.input_tokens else "", "dim"),
            Span(f"{usage.output_tokens:,} out" if usage.input_tokens else "", "dim"),
            Span(status.models.get(role, ""), "dim"),
        ]
        for role, usage in sorted(status.cost.by_role.items(), key=lambda each: -each[1].usd)
    ]
    if len(rows) > 1:
        rows.append(["total", words.cost(status.cost), "", "", "", ""])
    return table(rows, right={1, 2, 3, 4})
