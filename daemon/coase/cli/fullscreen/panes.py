"""The text of each pane. It is built from spans, so nothing that a model wrote is markup."""

from collections.abc import Iterable, Iterator

from textual.content import Content

from coase.api.status import Status, TaskStatus
from coase.cli.views.coordination import coordination, question
from coase.cli.views.labels import name_list, state_label
from coase.cli.views.next_steps import next_steps
from coase.journal.state import RunState
from coase.records.amounts import cost, duration, money
from coase.records.runs import Merge
from coase.records.text import abridge, count, one_line
from coase.reports.lines import Line, Span, Style, header, paragraph, section, spans, table
from coase.reports.transcripts import TranscriptRenderer
from coase.service.tasks import AgentLog

_LATEST = 100  # Messages, or posts.
_TEXT_LIMIT = 600
_TRANSCRIPT = TranscriptRenderer(max_characters=_TEXT_LIMIT, max_lines=5, max_messages=_LATEST)
_BAR_CELLS = 16
_THEMED: dict[Style, str] = {
    "red": "$text-error",
    "green": "$text-success",
    "yellow": "$text-warning",
    "cyan": "$text-primary",
}


def content(lines: Iterable[Line]) -> Content:
    return Content("\n").join(
        Content.assemble(*((text, _THEMED.get(style, style)) for text, style in spans(line)))
        for line in lines
    )


def banner(status: Status) -> Iterator[Line]:
    done, total = status.progress
    spent = f"{cost(status.cost)} of {money(status.budget.usd)}"
    yield [
        Span(f"Run {status.run}  ", "bold"),
        state_label(status.state),
        f"  {duration(status.seconds)}  ",
        *_bar(status.cost.usd / status.budget.usd),
        f" {spent}",
        Span(f"  {done:,} of {count(total, 'task')} verified", "dim"),
    ]
    if status.state not in ("running", "verified") and status.detail:
        yield [Span(one_line(status.detail, 300), "yellow")]
    for asked in status.questions[:1]:
        yield [Span(f"Question {asked.id}", "yellow"), f"  {one_line(asked.text, 300)}"]
    if status.pending_merges:
        yield [Span(f"{count(len(status.pending_merges), 'merge')} to review", "yellow")]


def transcript(task: TaskStatus, log: AgentLog) -> Iterator[Line]:
    yield [Span(task.id, "bold"), "  ", state_label(task.state), f"  {one_line(task.title)}"]
    yield from _TRANSCRIPT.render(log.messages[1:])
    if task.blocker and task.state != "verified":
        yield from [[], *paragraph(abridge(task.blocker, _TEXT_LIMIT), "yellow")]


def board(state: RunState, status: Status) -> Iterator[Line]:
    posts: list[Line] = [
        [Span(f"{each.kind} ", "cyan"), Span(f"{each.author} ", "bold"), _short(each.text)]
        for each in state.board[-_LATEST:]
    ]
    yield from posts or [[Span("Nothing has been posted.", "dim")]]
    yield from section("Notices", ([_short(each)] for each in status.notices[-_LATEST:]))
    asked = (line for each in status.questions for line in question(each, status.run))
    yield from section("Questions", asked)


def merge(shown: Merge) -> Iterator[Line]:
    path = one_line(shown.path)
    yield [Span(f"Merge {shown.id}  ", "bold"), state_label(shown.state), f"  {path}"]
    yield [Span(f"{name_list(shown.tasks)}: ", "dim"), _short(shown.summary)]


def merge_summary(status: Status) -> list[Line]:
    return list(coordination(status)) or [[Span("No changes have needed merging yet.", "dim")]]


def spend(status: Status) -> Iterator[Line]:
    total = status.cost.usd or 1
    roles = sorted(status.cost.by_role.items(), key=lambda each: -each[1].usd)
    headings = header("role", "paid", "calls", "in", "out", "")
    rows: list[Line] = [
        [
            role,
            cost(usage),
            *(f"{each:,}" for each in (usage.calls, usage.input_tokens, usage.output_tokens)),
            _bar(usage.usd / total)[0],
        ]
        for role, usage in roles
    ]
    yield from table([headings, *rows], right={1, 2, 3, 4})
    by_cost = sorted((task for task in status.tasks if task.usd), key=lambda task: -task.usd)
    costs: list[Line] = [[task.id, cost(task)] for task in by_cost[:10]]
    yield from section("Most expensive tasks", table(costs, right={1}))
    if status.state != "running":
        yield from section("Next", next_steps(status))


def _short(text: str) -> str:
    return one_line(text, _TEXT_LIMIT)


def _bar(share: float) -> list[Span]:
    full = min(_BAR_CELLS, max(round(share * _BAR_CELLS), share > 0))
    return [Span("━" * full, "cyan"), Span("─" * (_BAR_CELLS - full), "dim")]
