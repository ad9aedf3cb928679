"""The text of each pane. It is built from spans, so nothing that a model wrote is markup."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from textual.content import Content

from coase.api.status import Status, TaskStatus
from coase.cli.screen import Line, Span, Style, indented, paragraph, section, spans, table
from coase.cli.views import words
from coase.cli.views.coordination import coordination, question
from coase.cli.views.next_steps import next_steps
from coase.cli.views.tree import tally
from coase.journal.state import RunState
from coase.journal.transcript import Transcript
from coase.models.messages import text_of
from coase.records.runs import Merge
from coase.records.text import abridge, count

_LATEST = 100  # Messages, or posts.
_TEXT_LIMIT = 600
_RESULT_LINES = 3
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
    spent = f"{words.money(status.cost.usd)} of {words.money(status.budget.usd)}"
    yield [
        Span(f"Run {status.run}  ", "bold"),
        words.state(status.state),
        f"  {words.duration(status.seconds)}  ",
        *_bar(status.cost.usd / status.budget.usd),
        f" {spent}",
        Span(f"  {tally(status.tasks)}", "dim"),
    ]
    if status.state not in ("running", "verified") and status.detail:
        yield [Span(words.one_line(status.detail, 300), "yellow")]
    for asked in status.questions[:1]:
        yield [Span(f"Question {asked.id}", "yellow"), f"  {words.one_line(asked.text, 300)}"]
    if status.pending_merges:
        yield [Span(f"{count(len(status.pending_merges), 'merge')} to review", "yellow")]


def transcript(task: TaskStatus, read: Transcript) -> Iterator[Line]:
    yield [Span(task.id, "bold"), "  ", words.state(task.state), f"  {words.one_line(task.title)}"]
    if not read.start:
        yield [Span("No agent of its own has started.", "dim")]
    if earlier := read.messages[:-_LATEST]:
        yield [Span(f"`coase log {task.id}` has the {len(earlier):,} earlier messages.", "dim")]
    for message in read.messages[-_LATEST:]:
        yield from _message(message)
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


def merge(judged: Merge) -> Iterator[Line]:
    path = words.one_line(judged.path)
    yield [Span(f"Merge {judged.id}  ", "bold"), words.state(judged.state), f"  {path}"]
    yield [Span(f"{words.some(judged.tasks)}: ", "dim"), _short(judged.summary)]


def merging(status: Status) -> list[Line]:
    return list(coordination(status)) or [[Span("No changes have met yet.", "dim")]]


def spend(status: Status) -> Iterator[Line]:
    total = status.cost.usd or 1
    roles = sorted(status.cost.by_role.items(), key=lambda each: -each[1].usd)
    headings: Line = [Span(each, "dim") for each in ("role", "paid", "calls", "in", "out", "")]
    rows: list[Line] = [
        [
            role,
            words.money(usage.usd) + ("+" if usage.unpriced_calls else ""),
            *(f"{each:,}" for each in (usage.calls, usage.input_tokens, usage.output_tokens)),
            _bar(usage.usd / total)[0],
        ]
        for role, usage in roles
    ]
    yield from table([headings, *rows], right={1, 2, 3, 4})
    dearest = sorted((task for task in status.tasks if task.usd), key=lambda task: -task.usd)
    costs: list[Line] = [[task.id, words.money(task.usd)] for task in dearest[:10]]
    yield from section("Dearest tasks", table(costs, right={1}))
    if status.state != "running":
        yield from section("Next", next_steps(status))


def _message(message: dict[str, Any]) -> Iterator[Line]:
    text = abridge(text_of(message), _TEXT_LIMIT)
    match message["role"]:
        case "assistant":
            yield from [[], *paragraph(text)]
            for call in message.get("tool_calls") or []:
                name, arguments = call["function"]["name"], call["function"]["arguments"]
                yield [Span(f"● {name} ", "cyan"), _gist(arguments)]
        case "tool":
            yield from indented(_ends(text_of(message)))
        case _:
            yield from [[], *paragraph(text, "yellow")]


def _gist(arguments: str) -> str:
    """The values of a call's arguments, which may be anything, on one line."""
    try:
        values = json.loads(arguments).values()
    except (ValueError, TypeError, AttributeError, RecursionError):
        values = [arguments]
    return "  ".join(
        f"({len(lines):,} lines)" if len(lines) > _RESULT_LINES else words.one_line(text, 200)
        for text in map(_plain, values)
        for lines in [text.splitlines()]
    )


def _plain(value: object) -> str:
    """A list without its brackets, and a task in it by its id."""
    items = value if isinstance(value, list) else [value]
    return ", ".join(
        str(each.get("id", each) if isinstance(each, dict) else each) for each in items
    )


def _ends(result: str) -> list[Line]:
    """A long result keeps its first line and its last few, where a failure is."""
    lines = [line for line in result.splitlines() if line.strip()]
    if len(lines) > _RESULT_LINES + 2:
        lines[1:-_RESULT_LINES] = [f"… {len(lines) - _RESULT_LINES - 1:,} lines"]
    return [[Span(line[:_TEXT_LIMIT], "dim")] for line in lines]


def _short(text: str) -> str:
    return words.one_line(text, _TEXT_LIMIT)


def _bar(share: float) -> list[Span]:
    full = min(_BAR_CELLS, max(round(share * _BAR_CELLS), share > 0))
    return [Span("━" * full, "cyan"), Span("─" * (_BAR_CELLS - full), "dim")]
