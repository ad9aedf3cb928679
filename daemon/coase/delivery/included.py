"""Keeps the `--include-dirty` changes uncommitted when the user applies or leaves a run."""

from collections.abc import Collection

from coase.delivery.conflicts import force_edits
from coase.delivery.index import copied_index
from coase.delivery.origin import BRANCHES, commit_tree
from coase.delivery.work import RunWork, SyncPoint
from coase.delivery.worktree import UserWorktree
from coase.git.snapshot import CommitSnapshot
from coase.records.errors import CoaseError
from coase.records.files import SUBMODULE
from coase.records.text import short_list
from coase.trunk.draft import Draft
from coase.trunk.merging import rebase
from coase.trunk.outcomes import Conflict


def files_before_and_after(
    work: RunWork, sync_point: SyncPoint, head: CommitSnapshot, result: Draft
) -> tuple[Draft, Draft]:
    """The work tree before and after applying: HEAD and the result, plus included changes."""
    target, paths = result.base, work.origin.included
    if not paths:
        return Draft(head), result
    disk = work.snapshot(commit_disk_state(work.worktree, head.tree, paths))
    if work.worktree.head == BRANCHES + work.state.branch:
        carried = list(paths)
        merged = _merge_paths(disk, head, work.end, carried)
        base = work.snapshot(work.origin.base)
        others = [path for path in paths if not target.agrees_with(base, path)]
        intermediate = work.repository.batch().commit(disk, merged.edits, "")
        from_target = _merge_paths(intermediate, sync_point.branch_commit, target, others)
        merged = force_edits(merged, from_target.edits)
    else:
        carried = [path for path in paths if not disk.agrees_with(head, path)]
        merged = _merge_paths(disk, sync_point.run_commit, work.end, carried)
        if work.state.start.here and sync_point.run_commit.commit == work.origin.base:
            # Switching away from the run's branch removed the included changes from the disk.
            unchanged = (p for p in paths if head.agrees_with(sync_point.branch_commit, p))
            gone = [path for path in unchanged if path not in carried]
            merged = force_edits(merged, {path: work.end.file(path) for path in gone})
            carried += gone
    moving = [
        path
        for path in carried
        if disk.mode(path) != SUBMODULE
        and (path in merged.edits or head.file(path) != result.file(path))
    ]
    before = force_edits(Draft(head), {path: disk.file(path) for path in moving})
    return before, force_edits(result, {path: merged.file(path) for path in moving})


def tree_with_included(work: RunWork, target: CommitSnapshot) -> str:
    """The tree of the target, with those included changes that it has not overtaken."""
    base, then = work.snapshot(work.origin.base), work.snapshot(work.origin.head)
    edits = {p: base.file(p) for p in work.origin.included if target.agrees_with(then, p)}
    batch = work.repository.batch()
    batch.commit(target, {}, "")  # Git has no tree yet for a branch without commits.
    tree = batch.commit(target, force_edits(Draft(target), edits).edits, "").tree
    batch.write("back")
    batch.release()
    return tree


def commit_disk_state(worktree: UserWorktree, tree: str, paths: Collection[str]) -> str:
    """Make a commit of the tree, with these paths as they are on disk."""
    with copied_index(worktree.places) as index:
        index.stage_from_tree(tree, index.differences(tree))
        index.stage_from_disk(paths)
        return commit_tree(worktree.git, index.git("write-tree"), [], "Keep files as they were")


def _merge_paths(
    files: CommitSnapshot, old: CommitSnapshot, new: CommitSnapshot, paths: Collection[str]
) -> Draft:
    """Merge into `files` what changed at these paths between `old` and `new`."""
    edits = {path: new.file(path) for path in paths if not new.agrees_with(old, path)}
    moved = rebase(Draft(old, edits), files)
    if isinstance(moved, Conflict):
        raise CoaseError(
            f"Your newer changes to {short_list([clash.path for clash in moved.clashes])} conflict "
            "with the run's, so nothing was applied. Undo them, or use `coase apply --branch NAME`."
        )
    return moved.draft
