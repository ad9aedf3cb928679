"""`coase merges`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from coase.cli.commands.steering import steer
from coase.cli.options import AsJson, InRun, PlainCommand
from coase.cli.screen import say, show, show_json
from coase.cli.views.labels import diff_line, name_list, state_label
from coase.records.runs import Merge
from coase.records.steering import AcceptMerge, RejectMerge
from coase.records.text import one_line
from coase.reports.lines import Line, Span, header, paragraph, section, table
from coase.service.merges import MergePatches, list_merges, merge_patches
from coase.service.runs import current_workspace

MergeId = Annotated[str, typer.Argument(metavar="ID", help="As `coase merges` lists it.")]

command = typer.Typer(add_completion=False, subcommand_metavar="[COMMAND]")


@command.callback(invoke_without_command=True)
def list_all(context: typer.Context, run: InRun = None, as_json: AsJson = False) -> None:
    """List the conflicts that the arbiter merged. Each is pending until you judge it."""
    if context.invoked_subcommand:
        context.obj = run
        return
    merges = list_merges(current_workspace(), run)
    if as_json:
        show_json([merge.model_dump() for merge in merges])
    elif merges:
        headings = header("ID", "STATE", "PATH", "TASKS", "SUMMARY")
        show(table([headings, *map(_row, merges)]))
    else:
        say("The arbiter has merged nothing in this run.")


@command.command("show", cls=PlainCommand)
def show_merge(context: typer.Context, id: MergeId, run: InRun = None) -> None:
    """Show both sides of a merge, and what the arbiter made of them."""
    show(_merge(merge_patches(current_workspace(), run or context.obj, id)))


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
    path, summary = one_line(merge.path), one_line(merge.summary)
    return [merge.id, state_label(merge.state), path, name_list(merge.tasks), summary]


def _merge(patches: MergePatches) -> Iterator[Line]:
    merge = patches.merge
    yield [Span(f"Merge {merge.id}", "bold"), "  ", state_label(merge.state), f"  {merge.path}"]
    yield from paragraph(merge.summary)
    yield from paragraph(f"Rejected because: {merge.reason}" if merge.reason else "")
    *earlier, incoming = merge.tasks
    ours = f"On the trunk, from {name_list(earlier)}" if earlier else "On the trunk"
    yield from section(ours, _diff(patches.ours))
    yield from section(f"Incoming, from {incoming}", _diff(patches.theirs))
    result = _diff(patches.result) or [["It kept the trunk as it was."]]
    yield from section("The result, against the trunk", result)
    if merge.state == "pending":
        which = f"{merge.id} --run {patches.run}"
        steps: list[Line] = [
            [Span(f"coase merges accept {which}", "cyan"), "keep it"],
            [Span(f'coase merges reject {which} --reason "…"', "cyan"), "undo the incoming change"],
        ]
        yield from section("Next", table(steps))


def _diff(patch: str) -> list[Line]:
    return [diff_line(line) for line in patch.splitlines() if not line.startswith("diff --git ")]
