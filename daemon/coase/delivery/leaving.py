"""Switches from a run's branch back to the one that it began on, without the run's work."""

from collections.abc import Collection

from coase.delivery.conflicts import force_edits
from coase.delivery.move_process import Move
from coase.delivery.origin import BRANCHES
from coase.delivery.work import RunWork
from coase.delivery.worktree import UserWorktree
from coase.git.snapshot import CommitSnapshot
from coase.records.errors import CoaseError
from coase.trunk.draft import Draft


def leave_run_branch(work: RunWork, unsaved: Collection[str]) -> None:
    """Unlike `git switch`, this keeps the uncommitted changes that the run began with."""
    state, origin, worktree = work.state, work.origin, UserWorktree(work.repository.root)
    if origin.branch is None:
        raise CoaseError("The run began on no branch. Switch to the one that you want.")
    ref, own = BRANCHES + origin.branch, BRANCHES + state.branch
    with worktree.locked():
        worktree.recover()
        if worktree.head != own:
            raise CoaseError(f"You are not on {state.branch}, so there is nothing to leave.")
        commit = work.repository.resolve(ref)
        if (origin.head and not commit) or worktree.worktrees_on(ref):
            raise CoaseError(f"{origin.branch} is gone, or is checked out elsewhere.")
        head, target = work.snapshot(work.repository.resolve("HEAD")), work.snapshot(commit)
        move = Move(
            f"checkout: moving from {state.branch} to {origin.branch}",
            head=(own, ref),
            commit=(commit, commit),
            index=(head.tree, target.tree),
            files=(head.tree, _with_included(work, target)),
        )
        if blocked := worktree.move(move, unsaved):
            raise CoaseError(f"You are still on {state.branch}, since {blocked.reason}.")


def _with_included(work: RunWork, target: CommitSnapshot) -> str:
    """The tree of the target, with those included changes that it has not overtaken."""
    base, then = work.snapshot(work.origin.base), work.snapshot(work.origin.head)
    edits = {p: base.file(p) for p in work.origin.included if target.agrees_with(then, p)}
    batch = work.repository.batch()
    batch.commit(target, {}, "")  # Git has no tree yet for a branch without commits.
    tree = batch.commit(target, force_edits(Draft(target), edits).edits, "").tree
    batch.write("back")
    batch.release()
    return tree
