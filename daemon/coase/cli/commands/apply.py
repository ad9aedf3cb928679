"""`coase apply`."""

import shlex
from collections.abc import Iterator
from typing import Annotated

import typer

from coase.cli.options import Run
from coase.cli.screen import Line, Span, say, section, show, table
from coase.cli.views import words
from coase.delivery.apply import Applied, ApplyMethod, apply, apply_to_new_branch
from coase.delivery.unfinished import missing_sections, unverified_changes
from coase.delivery.work import RunWork
from coase.git.repository import Repository
from coase.journal.state import RunState
from coase.records.text import count
from coase.service.runs import read_state, workspace

_SECTIONS_SHOWN = 20
_MANNER: dict[ApplyMethod, str] = {
    "fast-forward": "by fast-forward",
    "merge": "with a merge commit",
    "squash": "as one commit",
    "rewrite": "as one commit for each task",
}


def command(
    run: Run = None,
    squash: Annotated[bool, typer.Option("--squash", help="Make one commit of it all.")] = False,
    branch: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Make a new branch instead, one commit for each task."),
    ] = None,
) -> None:
    """Merge a run's verified work into the branch that it began on, or change nothing."""
    places = workspace()
    state = read_state(places, run)
    work = RunWork(Repository(places.root), state)
    if branch is None:
        applied = apply(work, squash=squash)
    else:
        applied = apply_to_new_branch(work, branch, squash=squash)
    show(_outcome(work, applied))
    if branch is not None:
        say(f"Your files are as they were. `git switch {shlex.quote(branch)}` goes there.")
    show([*_pending_merges(state), *_missing_sections(state)])


def _outcome(work: RunWork, applied: Applied) -> Iterator[Line]:
    state, branch = work.state, Span(applied.branch, "bold")
    if applied.method is None:
        yield [branch, f" already has the verified work of run {state.run}."]
    else:
        amount = f"{_MANNER[applied.method]}: {count(len(applied.changed), 'file')} changed"
        yield [Span("Applied", "green"), f" run {state.run} to ", branch, f" {amount}."]
    if applied.switched:
        yield ["You are back on ", branch, "."]
    if applied.absorbed:
        names = words.some(applied.absorbed)
        yield [f"The work builds on your uncommitted changes to {names}, so those are committed."]
    if later := unverified_changes(state):
        yield [f"Left on {state.branch}, not yet verified: {count(later, 'change')}."]
    if work.omits_user_commits:
        yield [Span(f"Commits of your own on {state.branch} are not part of this.", "yellow")]
    if applied.branch.startswith("coase/"):
        yield [f"That is an earlier run's branch: `coase apply {applied.branch}` takes it further."]


def _pending_merges(state: RunState) -> list[Line]:
    rows: list[Line] = [
        [each.id, each.path, words.one_line(each.summary)]
        for each in state.merges.values()
        if each.state == "pending"
    ]
    command = f"coase merges show ID --run {state.run}"
    return section(f"Merges that you have not reviewed ({command})", table(rows))


def _missing_sections(state: RunState) -> list[Line]:
    missing = missing_sections(state)
    rows: list[Line] = [
        [each.id, f"{each.path}:{each.line}", words.one_line(state.set_aside.get(each.id, ""))]
        for each in missing[:_SECTIONS_SHOWN]
    ]
    more: list[Line] = [[f"and {len(missing) - len(rows):,} more"]] if missing[len(rows) :] else []
    return section("Spec sections that no verified task covers", [*table(rows), *more])
