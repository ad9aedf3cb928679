"""Under `--changed`: what differs in a spec since it was last built, and what came of it."""

from collections.abc import Sequence

from coase.journal.state import RunState
from coase.journal.store import Journal
from coase.records.errors import CoaseError
from coase.records.runs import Document, Rebuild
from coase.spec.changes import compare
from coase.spec.sections import Spec


class NothingToDo(Exception):
    """The spec is as it was when it was last built."""


def plan_rebuild(journal: Journal, documents: Sequence[Document]) -> Rebuild:
    paths = {each.path for each in documents}
    runs = [RunState.read(journal, run) for run in journal.runs()]
    builds = [
        run
        for run in runs
        if run.phase == "verified" and paths & {each.path for each in run.start.documents}
    ]
    if not builds:
        raise CoaseError("No verified run has built this spec yet. Leave out `--changed`.")
    new = Spec(documents)
    changes = compare(Spec(builds[-1].start.documents), new)
    touched = {*changes.changed, *changes.added} | (set(new.wanted) - _built(builds))
    sections = tuple(id for id in new.wanted if id in touched)
    if not sections and not changes.removed:
        raise NothingToDo(f"The spec is as run {builds[-1].run} built it.")
    files: dict[str, set[str]] = {id: set() for id in (*sections, *changes.removed)}
    decisions: dict[str, set[str]] = {id: set() for id in files}
    for run in builds:
        spec = Spec(run.start.documents)
        for each in run.tasks.values():
            for id in files.keys() & spec.expand(each.task.covers) if each.on_trunk else ():
                for part in (each, *run.tasks.below(each.id)):
                    files[id].update(path for receipt in part.receipts for path in receipt.changed)
                    decisions[id].update(part.task.decisions)
    return Rebuild(
        sections=sections,
        removed=changes.removed,
        files={id: tuple(sorted(paths)) for id, paths in files.items()},
        decisions={id: tuple(sorted(ids)) for id, ids in decisions.items()},
    )


def _built(builds: Sequence[RunState]) -> set[str]:
    """A run of a selection built only that, so the rest of its document is still to do."""
    return {id for run in builds for id in Spec(run.start.documents).wanted}
