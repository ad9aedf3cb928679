"""`coase merges`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from coase.cli.options import AsJson, InRun
from coase.cli.screen import Line, Span, Style, paragraph, say, section, show, show_json, table
from coase.cli.steering import steer
from coase.cli.usage import PlainCommand
from coase.cli.views import words
from coase.config.places import Places
from coase.records.errors import CoaseError, did_you_mean
from coase.records.runs import Merge
from coase.records.steering import AcceptMerge, RejectMerge
from coase.service.runs import read_state, workspace

MergeId = Annotated[str, typer.Argument(metavar="ID", help="As `coase merges` lists it.")]

_DIFF_STYLES: dict[str, Style] = {"+": "green", "-": "red", "@": "cyan"}

command = typer.Typer(add_completion=False, subcommand_metavar="[COMMAND]")


@command.callback(invoke_without_command=True)
def list_merges(context: typer.Context, run: InRun = None, as_json: AsJson = False) -> None:
    """List the conflicts that the arbiter merged. Each is pending until you judge it."""
    if context.invoked_subcommand:
        context.obj = run
        return
    merges = list(read_state(workspace(), run).merges.values())
    if as_json:
        show_json([merge.model_dump() for merge in merges])
    elif merges:
        headings: Line = [Span(each, "dim") for each in ("ID", "STATE", "PATH", "TASKS", "SUMMARY")]
        show(table([headings, *map(_row, merges)]))
    else:
        say("The arbiter has merged nothing in this run.")


@command.command("show", cls=PlainCommand)
def show_merge(context: typer.Context, id: MergeId, run: InRun = None) -> None:
    """Show both sides of a merge, and what the arbiter made of them."""
    places = workspace()
    state = read_state(places, run or context.obj)
    if id not in state.merges:
        nearest = did_you_mean(id, state.merges)
        raise CoaseError(f"Run {state.run} has no merge `{id}`.{nearest} See `coase merges`.")
    show(_merge(places, state.merges[id], state.run))


@command.command(cls=PlainCommand)
def accept(context: typer.Context, id: MergeId, run: InRun = None) -> None:
    """Keep the arbiter's result."""
    steer(run or context.obj, AcceptMerge(merge=id))


@command.command(cls=PlainCommand)
def reject(
    context: typer.Context,
    id: MergeId,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What to tell the task's agent.")
    ] = None,
    run: InRun = None,
) -> None:
    """Undo the incoming change, keep later work, and reopen its task."""
    steer(run or context.obj, RejectMerge(merge=id, reason=reason))


def _row(merge: Merge) -> Line:
    path, summary = words.one_line(merge.path), words.one_line(merge.summary)
    return [merge.id, words.state(merge.state), path, words.some(merge.tasks), summary]


def _merge(places: Places, merge: Merge, run: str) -> Iterator[Line]:
    yield [Span(f"Merge {merge.id}", "bold"), "  ", words.state(merge.state), f"  {merge.path}"]
    yield from paragraph(merge.summary)
    yield from paragraph(f"Rejected because: {merge.reason}" if merge.reason else "")
    yield from _sides(places, merge)
    if merge.state == "pending":
        which = f"{merge.id} --run {run}"
        steps: list[Line] = [
            [Span(f"coase merges accept {which}", "cyan"), "keep it"],
            [Span(f'coase merges reject {which} --reason "…"', "cyan"), "undo the incoming change"],
        ]
        yield from section("Next", table(steps))


def _sides(places: Places, merge: Merge) -> Iterator[Line]:
    from coase.git.patches import patch  # Only `show` pays for loading git.
    from coase.git.repository import Repository

    repository = Repository(places.root)
    commits = merge.base, merge.ours, merge.theirs, merge.result
    base, ours, theirs, result = map(repository.snapshot, commits)
    *earlier, incoming = merge.tasks
    first = f"On the trunk, from {words.some(earlier)}" if earlier else "On the trunk"
    for title, side in ((first, ours), (f"Incoming, from {incoming}", theirs)):
        yield from section(title, _diff(patch(base, {merge.path: side.file(merge.path)})))
    # All of it, not just this path: the arbiter writes wherever the code has gone.
    changes = list(_diff(repository.patch(ours, result))) or [["It kept the trunk as it was."]]
    yield from section("The result, against the trunk", changes)


def _diff(patch: str) -> Iterator[Line]:
    for line in patch.splitlines():
        if not line.startswith("diff --git "):
            yield [Span(line, _DIFF_STYLES.get(line[:1], ""))]
