"""Shows a run's conflicts, reverts and holds, and the questions and merges that await the user."""

import itertools
from collections.abc import Iterator

from coase.api.status import Status
from coase.cli.views.labels import name_list
from coase.records.amounts import duration
from coase.records.runs import Question
from coase.records.text import count, one_line
from coase.reports.lines import Line, Span, fact_table

_MERGES_SHOWN = 5


def coordination(status: Status) -> Iterator[Line]:
    facts = [*_history(status), *_open_matters(status)]
    grouped = itertools.groupby(facts, lambda fact: fact[0])
    return fact_table({label: "\n".join(text for _, text in group) for label, group in grouped})


def waiting(status: Status) -> Iterator[Line]:
    for each in status.questions:
        yield from question(each, status.run)
    for merge in status.pending_merges[:_MERGES_SHOWN]:
        summary = one_line(merge.summary)
        yield [Span(f"Merge {merge.id}", "yellow"), f" of {one_line(merge.path)}: {summary}"]
    if rest := status.pending_merges[_MERGES_SHOWN:]:
        yield [f"… and {count(len(rest), 'more merge')}"]


def question(asked: Question, run: str) -> Iterator[Line]:
    """The command names its run, since every run has a `q1`."""
    text = one_line(asked.text, 1000)
    yield [Span(f"Question {asked.id}", "yellow"), f" from {asked.task}: {text}"]
    yield [f"  Assumed meanwhile: {one_line(asked.assumption, 1000)}"]
    yield ["  ", Span(f'coase answer {asked.id} "…" --run {run}', "cyan")]


def _history(status: Status) -> Iterator[tuple[str, str]]:
    merges = status.merges
    ways = {"clean": merges.clean, "by syntax": merges.syntax, "by the arbiter": merges.arbiter}
    if any(ways.values()):
        yield "merges", ", ".join(f"{number:,} {way}" for way, number in ways.items() if number)
    if status.conflicts:
        yield "conflicts", f"{status.conflicts:,}"
        yield "hottest files", _ranked(status.hottest_files, "conflict")
    if status.reverts:
        tasks = list(dict.fromkeys(revert.task for revert in status.reverts))
        yield "reverts", f"{len(status.reverts):,}, of {name_list(tasks)}"
    for lens, seen in status.findings.items():
        if seen.found:
            detail = f"{seen.severe:,} severe, {seen.alone:,} that no other lens found"
            yield "findings", f"{lens}: {seen.found:,} ({detail})"
    if silent := [lens for lens, seen in status.findings.items() if not seen.found]:
        yield "findings", f"none by {name_list(silent)}"
    if status.largest_files:
        yield "largest files", _ranked(status.largest_files, "line")


def _open_matters(status: Status) -> Iterator[tuple[str, str]]:
    for command, tests in status.flaky.items():
        yield "flaky", name_list(tests) or one_line(command)
    for hold in status.holds:
        reason, left = one_line(hold.reason), _time_left(hold.deadline, status)
        yield "holds", f"{name_list(hold.paths)} for {hold.holder}, {left}: {reason}"
    for breakage in status.breakages:
        reason, left = one_line(breakage.reason), _time_left(breakage.deadline, status)
        yield "breakages", f"{breakage.id} in {one_line(breakage.path)}, {left}: {reason}"


def _ranked(files: dict[str, int], noun: str) -> str:
    """Lists files with their counts. Only the first count has the noun."""
    return ", ".join(
        f"{one_line(path)} ({f'{number:,}' if index else count(number, noun)})"
        for index, (path, number) in enumerate(files.items())
    )


def _time_left(deadline: float, status: Status) -> str:
    return f"{duration(max(0, deadline - status.seconds))} left"
