"""A run's work to deliver: where it ends, how much of it a branch has, and what remains."""

import re
from dataclasses import dataclass
from functools import cached_property

from coase.delivery.conflicts import force_edits, rebase_preferring_draft
from coase.delivery.origin import BRANCHES
from coase.delivery.worktree import UserWorktree
from coase.git.porcelain import Git
from coase.git.repository import Repository
from coase.git.snapshot import CommitSnapshot
from coase.journal.state import RunState
from coase.records.errors import CoaseError
from coase.records.runs import USER
from coase.records.text import short_list
from coase.trunk.draft import Draft
from coase.trunk.merging import rebase
from coase.trunk.outcomes import Conflict

RUN_TRAILER = "Coase-Run"
GREEN_TRAILER = "Coase-Green"
"""Marks a commit that `apply` created. Its value is the run's commit whose work it brings."""


@dataclass(frozen=True, slots=True)
class SyncPoint:
    """A branch has the run's work up to `run_commit`, as of its own `branch_commit`."""

    run_commit: CommitSnapshot
    branch_commit: CommitSnapshot
    shares_history: bool  # The branch has `run_commit` itself, so it can merge the trunk.


class RunWork:
    """The run's last green commit, and whatever the user has committed on top of it."""

    def __init__(self, repository: Repository, state: RunState) -> None:
        self.repository = repository
        self.state = state
        self.origin = state.start.origin
        self.git = Git(repository.root, interactive=True)
        self.branch_tip = repository.resolve(BRANCHES + state.branch)
        self.end = repository.snapshot(self._last_commit())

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
    def omits_user_commits(self) -> bool:
        """Whether the user has commits on the run's branch that this work leaves out."""
        tip, landings = self.branch_tip, self.state.landings.oldest_first()
        commits = [each.commit for each in landings if each.task == USER]
        if tip and not self.repository.is_ancestor(tip, self.state.tip):
            commits.append(tip)
        return bool(commits) and not self.repository.is_ancestor(commits[-1], self.end.commit)

    def snapshot(self, commit: str | None) -> CommitSnapshot:
        return self.repository.snapshot(commit) if commit else self._empty_snapshot

    def sync_point(self, target: str | None) -> SyncPoint:
        """How much of the work `target` already has. None is a branch without commits."""
        since, branch_commit = self.origin.base, self.origin.head
        if target is None:
            return SyncPoint(self.snapshot(since), self._empty_snapshot, not self.origin.included)
        since, branch_commit = self._last_apply(target) or (since, branch_commit)
        fork = self.repository.merge_base(target, self.end.commit)
        if shared := bool(fork and self.repository.is_ancestor(since, fork)):
            since = branch_commit = fork or since
        return SyncPoint(self.snapshot(since), self.snapshot(branch_commit), shared)

    def rebase_onto(self, target: CommitSnapshot, sync_point: SyncPoint, name: str) -> Draft:
        """The work that a branch lacks, as a draft on it, without the run's included changes."""
        since = sync_point.run_commit
        moved = rebase(Draft(since, self.end.edits_since(since)), target)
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

    def _last_commit(self) -> str:
        tip, green = self.branch_tip, self.state.green
        # While the run goes on, what is beyond green may have landed since the journal was read.
        settled = self.state.phase != "running" and green == self.state.tip
        return tip if tip and settled and self.repository.is_ancestor(green, tip) else green

    def _last_apply(self, target: str) -> tuple[str, str] | None:
        """The run's commit that an earlier `apply` went up to, and the commit that it made."""
        wanted = [f"--grep={RUN_TRAILER}: {self.state.run}", f"--grep={GREEN_TRAILER}: "]
        options = ["--no-show-signature", "--format=%H %B", "--fixed-strings", "--all-match"]
        known = [f"^{self.origin.head}"] if self.origin.head else []
        for entry in self.git.fields("log", *options, *wanted, target, *known, "--"):
            green = green_trailer(entry)
            if green and run_trailer(entry) == self.state.run and self.repository.resolve(green):
                return green, entry.partition(" ")[0]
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


def run_trailer(message: str) -> str | None:
    return _trailer(message, RUN_TRAILER, r"\S+")


def green_trailer(message: str) -> str | None:
    return _trailer(message, GREEN_TRAILER, "[0-9a-f]{40}")


def _trailer(message: str, key: str, value: str) -> str | None:
    """The last match counts, since a model wrote the text above it. A squash may indent it."""
    found: list[str] = re.findall(rf"^[ \t]*{key}: ({value})[ \t\r]*$", message, re.MULTILINE)
    return found[-1] if found else None
