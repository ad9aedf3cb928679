"""A run's work to deliver: where it ends, how much of it a branch has, and what remains."""

from dataclasses import dataclass
from functools import cached_property

from coase.delivery.applied import RUN_TRAILER, earlier_applies
from coase.delivery.branch_commits import BranchCommits
from coase.delivery.conflicts import force_edits, rebase_preferring_draft
from coase.delivery.ending import Ending, find_ending
from coase.delivery.origin import BRANCHES
from coase.delivery.worktree import UserWorktree
from coase.git.porcelain import Git
from coase.git.repository import Repository
from coase.git.snapshot import CommitSnapshot
from coase.journal.state import RunState
from coase.records.errors import CoaseError
from coase.records.text import short_list
from coase.trunk.draft import Draft
from coase.trunk.merging import rebase
from coase.trunk.outcomes import Conflict


@dataclass(frozen=True, slots=True)
class SyncPoint:
    """A branch has the run's work up to `run_commit`, as of its own `branch_commit`."""

    run_commit: CommitSnapshot
    branch_commit: CommitSnapshot
    shares_history: bool  # The branch has `run_commit` itself, so it can merge the trunk.


class RunWork:
    """The run's last green commit, and the commits that the user has made on its branch."""

    def __init__(self, repository: Repository, state: RunState) -> None:
        self.repository = repository
        self.state = state
        self.origin = state.start.origin
        self.git = Git(repository.root, interactive=True)
        self.origin_ref = BRANCHES + self.origin.branch if self.origin.branch else None
        self.branch_ref = BRANCHES + state.branch

    @cached_property
    def user_commits(self) -> BranchCommits:
        position = self.repository.resolve(self.branch_ref) or self.state.tip
        return BranchCommits(self.repository, self.state, position)

    @cached_property
    def ending(self) -> Ending:
        return find_ending(self.repository, self.state, self.user_commits)

    @cached_property
    def end(self) -> CommitSnapshot:
        return self.repository.snapshot(self.ending.commit)

    @cached_property
    def worktree(self) -> UserWorktree:
        return UserWorktree(self.repository.root)

    @cached_property
    def _empty_snapshot(self) -> CommitSnapshot:
        """Stands for a branch without commits."""
        return self.repository.batch().commit(None, {}, "")

    @property
    def empty(self) -> bool:
        return self.end.tree == self.repository.snapshot(self.origin.base).tree

    @property
    def on_branch(self) -> bool:
        return self.worktree.head == self.branch_ref

    def snapshot(self, commit: str | None) -> CommitSnapshot:
        return self.repository.snapshot(commit) if commit else self._empty_snapshot

    def sync_point(self, target: str | None) -> SyncPoint:
        """How much of the work `target` already has. None is a branch without commits."""
        since, branch_commit = self.origin.base, self.origin.head
        if target is None:
            return SyncPoint(self.snapshot(since), self._empty_snapshot, not self.origin.included)
        since, branch_commit = self._last_apply(target) or (since, branch_commit)
        fork, dropped = self._fork(target), self.user_commits.dropped
        if not (fork and self.repository.is_ancestor(since, fork)):
            return SyncPoint(self.snapshot(since), self.snapshot(branch_commit), False)
        # A merge would put the dropped commits in the branch's history.
        can_merge = all(self.repository.is_ancestor(each, fork) for each in dropped)
        return SyncPoint(self.snapshot(fork), self.snapshot(fork), can_merge)

    def changes_since(self, sync_point: SyncPoint) -> Draft:
        return Draft(sync_point.run_commit, self.end.edits_since(sync_point.run_commit))

    def rebase_onto(self, target: CommitSnapshot, sync_point: SyncPoint, name: str) -> Draft:
        """The work that a branch lacks, as a draft on it, without the run's included changes."""
        since = sync_point.run_commit
        moved = rebase(self.changes_since(sync_point), target)
        if not isinstance(moved, Conflict):
            return moved.draft
        clashing = {clash.path for clash in moved.clashes}
        if clashing <= set(self.origin.included):
            # The run built on uncommitted lines, so those have to be committed with its work.
            edits = {path: self.end.file(path) for path in clashing}
            whole = rebase_preferring_draft(self.git, Draft(since, edits), sync_point.branch_commit)
            again = rebase(whole, target)
            if not isinstance(again, Conflict):
                return force_edits(moved.partial, again.draft.edits)
            clashing = {clash.path for clash in again.clashes}
        else:
            clashing -= set(self.origin.included)
        raise CoaseError(
            f"{name} and run {self.state.run} both changed {short_list(clashing)}, so nothing was "
            f"applied. To merge by hand, run `coase apply {self.state.run} --branch NAME` and "
            "then `git merge NAME`."
        )

    def _fork(self, target: str) -> str | None:
        """The last commit of the work that `target` has."""
        if not self.user_commits.dropped:
            return self.repository.merge_base(target, self.end.commit)
        # A dropped commit may have come from `target`, where it must not be undone.
        lacking = self.git("rev-list", "--first-parent", self.end.commit, f"^{target}", "--")
        return self.repository.resolve(f"{lacking.split()[-1]}^" if lacking else self.end.commit)

    def _last_apply(self, target: str) -> tuple[str, str] | None:
        """How far an earlier `apply` went in the work as it is now, and the commit that it made."""
        for end, commit in earlier_applies(self.git, self.state.run, self.origin.base, target):
            if self.repository.resolve(end):
                return self.repository.merge_base(end, self.end.commit) or end, commit
        return None


def is_applied(repository: Repository, state: RunState) -> bool:
    """Whether the checked-out commit has the run's work, by `apply` or by the user's own means."""
    edits = repository.snapshot(state.green).edits_since(repository.snapshot(state.base))
    if not (head := repository.resolve("HEAD")):
        return not edits
    since = [f"^{state.start.origin.head}"] if state.start.origin.head else []
    wanted = "--fixed-strings", f"--grep={RUN_TRAILER}: {state.run}", "--ignore-missing"
    if Git(repository.root).try_run("rev-list", "-1", *wanted, head, *since, "--"):
        return True
    # A squash by hand may have dropped the trailers.
    kept = sum(map(repository.snapshot(head).has, edits, edits.values()))
    return not edits or 2 * kept > len(edits)
