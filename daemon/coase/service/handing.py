"""The two ways off a run's branch: with its work, or without."""

from coase.api.unsaved import Unsaved
from coase.delivery.apply import apply
from coase.delivery.conflicts import force_edits
from coase.delivery.move_process import Move
from coase.delivery.origin import BRANCHES
from coase.delivery.unfinished import missing_sections, unverified_changes
from coase.delivery.work import RunWork
from coase.delivery.worktree import UserWorktree
from coase.git.snapshot import CommitSnapshot
from coase.records.errors import CoaseError
from coase.records.text import count, short_list
from coase.trunk.draft import Draft


def take(work: RunWork) -> str:
    state, worktree = work.state, UserWorktree(work.repository.root)
    head, unsaved = _head(work), set(Unsaved(worktree.places))
    touched = work.snapshot(state.tip).changed_since(work.snapshot(state.base))
    if risked := [p for p in touched if p in unsaved and not head.agrees_with(work.end, p)]:
        raise CoaseError(f"Nothing was applied: {short_list(risked)} is not saved. Save it first.")
    applied = apply(work, squash=False)
    if applied.method is None:
        return f"{applied.branch} already has the verified work of this run."
    said = [f"Applied to {applied.branch}: {count(len(applied.changed), 'file')} changed."]
    if later := unverified_changes(state):
        said.append(f"Left on {state.branch}, not yet verified: {count(later, 'change')}.")
    if work.omits_user_commits:
        said.append(f"Commits of your own on {state.branch} are not part of this.")
    if pending := sum(each.state == "pending" for each in state.merges.values()):
        said.append(f"Still to review: {count(pending, 'merge')}.")
    if missing := missing_sections(state):
        said.append(f"Spec sections that it lacks: {short_list([each.id for each in missing])}.")
    return " ".join(said)


def go_back(work: RunWork) -> str:
    """Unlike `git switch`, this leaves the changes that the run began with on the disk."""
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
        head, target = _head(work), work.snapshot(commit)
        move = Move(
            f"checkout: moving from {state.branch} to {origin.branch}",
            head=(own, ref),
            commit=(commit, commit),
            index=(head.tree, target.tree),
            files=(head.tree, _with_included(work, target)),
        )
        if blocked := worktree.move(move, set(Unsaved(worktree.places))):
            raise CoaseError(f"You are still on {state.branch}, since {blocked.reason}.")
    return f"You are back on {origin.branch}. The run's work stays on {state.branch}."


def _head(work: RunWork) -> CommitSnapshot:
    return work.snapshot(work.repository.resolve("HEAD"))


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
