"""Deletes a run, and checks first whether that would lose work."""

from coase.delivery.included import commit_disk_state
from coase.delivery.index import differences
from coase.delivery.origin import BRANCHES
from coase.delivery.work import GREEN_TRAILER
from coase.delivery.worktree import UserWorktree
from coase.git.porcelain import EMPTY_TREE, Git
from coase.git.repository import Repository
from coase.journal.state import RunState
from coase.journal.store import Journal
from coase.records.runs import Origin
from coase.records.text import short_list

# Tags, and every branch that is not a run's.
_USER_REFS = ("--exclude=coase/*", "--branches", "--exclude=*/coase/*", "--remotes", "--tags")


def unapplied_work(repository: Repository, state: RunState) -> str | None:
    """Why deleting the run would lose work, or None if it would not."""
    git = Git(repository.root)
    tips = {state.tip, repository.resolve(BRANCHES + state.branch) or state.tip}
    tips -= {tip for tip in tips for other in tips - {tip} if repository.is_ancestor(tip, other)}
    if not all(_is_in_user_refs(git, tip) for tip in tips - {state.base}):
        return "its work is not applied"
    if state.start.here and (paths := _included_but_not_on_disk(repository, state.start.origin)):
        return f"it may be the only place that has your changes to {short_list(paths)}"
    attempted = [each for each in state.tasks.values() if each.receipt]
    if any(not (each.on_trunk or each.task.delegates) for each in attempted):
        return "it has drafts that did not land"
    return None


def delete_run(repository: Repository, journal: Journal, state: RunState) -> None:
    """Delete the refs first, so that after an interruption the next `gc` finds the run again."""
    git = Git(repository.root)
    prefixes = (f"refs/coase/{state.run}/", BRANCHES + state.branch)
    refs = git("for-each-ref", "--format=delete %(refname)", *prefixes)
    git("update-ref", "--stdin", input=f"{refs}\n".encode() if refs else b"")
    journal.delete_run(state.run)


def _included_but_not_on_disk(repository: Repository, origin: Origin) -> list[str]:
    """Included files that left the disk when the user switched away from the run's branch."""
    if not origin.included:
        return []
    worktree, head = UserWorktree(repository.root), origin.head or EMPTY_TREE
    disk = commit_disk_state(worktree, head, origin.included)
    on_disk = differences(worktree.git, "diff-tree", head, disk)
    return [path for path in origin.included if path not in on_disk]


def _is_in_user_refs(git: Git, tip: str) -> bool:
    if not git("rev-list", "-1", tip, "--not", *_USER_REFS, "--"):
        return True
    return bool(git("rev-list", "-1", f"--grep={GREEN_TRAILER}: {tip}", *_USER_REFS, "--"))
