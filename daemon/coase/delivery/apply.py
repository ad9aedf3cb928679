"""Applies a run's work to its starting branch or a new one, or switches back without it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from coase.delivery.included import files_before_and_after, tree_with_included
from coase.delivery.move_process import Move
from coase.delivery.origin import BRANCHES, staged_versions
from coase.delivery.task_commits import write_task_commits
from coase.delivery.user_commit import commit_or_undo, run_hook
from coase.delivery.work import GREEN_TRAILER, RUN_TRAILER, RunWork, SyncPoint
from coase.git.porcelain import GitError
from coase.records.errors import CoaseError
from coase.records.tasks import ROOT
from coase.records.text import printable, short_list
from coase.trunk.draft import Draft

ApplyMethod = Literal["fast-forward", "merge", "squash", "rewrite"]

_TITLES_LISTED = 50


@dataclass(frozen=True, slots=True)
class Applied:
    branch: str
    method: ApplyMethod | None  # None if the branch already had all of the work.
    changed: tuple[str, ...] = ()
    switched: bool = False  # The user was moved off the run's branch.
    absorbed: tuple[str, ...] = ()  # Included files that were committed with the work.


def apply(work: RunWork, *, squash: bool) -> Applied:
    """Merge the work into the starting branch, or raise `CoaseError` with nothing changed."""
    _refuse_if_empty(work)
    with work.worktree.locked():  # The run may be going on, and its branch must stay put meanwhile.
        work.worktree.recover()
        applied = _apply(work, squash=squash)
    if applied.method:
        with suppress(GitError):  # As in git, this hook cannot change the outcome.
            run_hook(work.git, "post-merge", str(int(squash)))
    return applied


def _apply(work: RunWork, *, squash: bool) -> Applied:
    ref, start = _destination_ref(work), work.worktree.head
    name, old = ref.removeprefix(BRANCHES), work.repository.resolve(ref)
    sync_point = work.sync_point(old)
    if work.repository.is_ancestor(work.end.commit, sync_point.run_commit.commit):
        return Applied(name, None)
    result = work.rebase_onto(work.snapshot(old), sync_point, name)
    method = _choose_method(old, sync_point, squash=squash)
    if not result.edits and method in ("squash", "rewrite"):
        return Applied(name, None)

    move = _plan_move(work, ref, sync_point, result)
    if method in ("fast-forward", "rewrite"):
        new = work.end.commit
        if not sync_point.shares_history:
            new = write_task_commits(work, sync_point.run_commit, result, old)
        move = replace(move, commit=(old, new))
    if blocked := work.worktree.move(move):
        advice = " Commit or stash them, and apply again." if blocked.paths else ""
        raise CoaseError(f"Nothing was applied, since {blocked.reason}.{advice}")
    if method in ("merge", "squash"):
        merging = work.end.commit if method == "merge" else None
        rescue_ref = f"refs/coase/{work.state.run}/refused"
        commit_or_undo(work.worktree, move, _commit_message(work, method), merging, rescue_ref)
    absorbed = _absorbed_files(work, sync_point, result)
    return Applied(name, method, tuple(result.edits), start != ref, absorbed)


def apply_to_new_branch(work: RunWork, name: str, *, squash: bool) -> Applied:
    """Put the work on a new branch from the run's start. Changes no file, and runs no hook."""
    _refuse_if_empty(work)
    git, ref = work.git, BRANCHES + name
    if name.startswith(("-", "@")) or git.try_run("check-ref-format", "--branch", name) is None:
        raise CoaseError(f"Git does not allow `{name}` as the name of a branch. Choose another.")
    if work.repository.resolve(ref) or work.worktree.worktrees_on(ref):
        raise CoaseError(f"There is already a branch `{name}`. Choose another name.")
    base, head = work.origin.base, work.origin.head
    sync_point = SyncPoint(work.snapshot(base), work.snapshot(head), shares_history=False)
    result = work.rebase_onto(sync_point.branch_commit, sync_point, name)
    if not result.edits:
        raise CoaseError(f"Run {work.state.run} only undid changes that were never committed.")
    message = _commit_message(work, "squash") if squash else ""
    tip = write_task_commits(work, sync_point.run_commit, result, head, message)
    git("update-ref", "-m", f"coase apply {work.state.run}", ref, tip, "")
    method: ApplyMethod = "squash" if squash else "rewrite"
    absorbed = _absorbed_files(work, sync_point, result)
    return Applied(name, method, tuple(result.edits), absorbed=absorbed)


def leave_run_branch(work: RunWork, unsaved: Collection[str]) -> None:
    """Switch back without the work. Unlike `git switch`, this keeps the included changes."""
    state, origin, worktree = work.state, work.origin, work.worktree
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
            files=(head.tree, tree_with_included(work, target)),
        )
        if blocked := worktree.move(move, unsaved):
            raise CoaseError(f"You are still on {state.branch}, since {blocked.reason}.")


def _refuse_if_empty(work: RunWork) -> None:
    if work.empty:
        raise CoaseError(
            f"Run {work.state.run} has no verified work to apply. "
            f"`coase status {work.state.run}` shows its state."
        )


def _destination_ref(work: RunWork) -> str:
    """The ref to move. If the run started on a detached head, that is the current `HEAD`."""
    worktree, branch, run_ref = work.worktree, work.origin.branch, BRANCHES + work.state.branch
    instead = "or take the work with `coase apply --branch NAME`."
    if operation := worktree.operation:
        raise CoaseError(f"A {operation} is in progress. Finish or abort it, {instead}")
    if branch is None and worktree.head == run_ref:
        raise CoaseError(f"The run began on no branch. Switch to the one that you want, {instead}")
    if branch is None or worktree.head == (ref := BRANCHES + branch):
        return worktree.head
    if work.origin.head and not work.repository.resolve(ref):
        raise CoaseError(f"The run began on {branch}, which is gone. Create it again, {instead}")
    if worktree.head != run_ref:
        raise CoaseError(f"The run began on {branch}. Run `git switch {branch}` first, {instead}")
    if others := worktree.worktrees_on(ref):
        raise CoaseError(f"{branch} is checked out in {others[0].root}. Leave it there, {instead}")
    return ref


def _choose_method(old: str | None, sync_point: SyncPoint, *, squash: bool) -> ApplyMethod:
    if squash:
        return "squash"
    if not sync_point.shares_history:
        return "rewrite"
    return "fast-forward" if old in (None, sync_point.run_commit.commit) else "merge"


def _plan_move(work: RunWork, ref: str, sync_point: SyncPoint, result: Draft) -> Move:
    """A move that brings the result to the index and the files, but keeps the branch's commit."""
    head, old = work.snapshot(work.repository.resolve("HEAD")), work.repository.resolve(ref)
    batch = work.repository.batch()
    drafts = (result, *files_before_and_after(work, sync_point, head, result))
    tree, before, after = (batch.commit(each.base, each.edits, "").tree for each in drafts)
    batch.write("apply")
    batch.release()
    # An included change may have been staged, and the run's first commits have that version.
    kept = (work.origin.base, *staged_versions(work.repository, work.origin))
    reason, refs = f"coase apply {work.state.run}", (work.worktree.head, ref)
    return Move(reason, refs, (old, old), (head.tree, tree), (before, after), kept)


def _absorbed_files(work: RunWork, sync_point: SyncPoint, result: Draft) -> tuple[str, ...]:
    """Included files that the commit has in full, though the branch did not have them before."""
    return tuple(
        path
        for path in work.origin.included
        if path in result.edits
        and not result.base.agrees_with(sync_point.run_commit, path)
        and work.end.has(path, result.edits[path])
    )


def _commit_message(work: RunWork, method: ApplyMethod) -> str:
    state = work.state
    spec = short_list({each.name for each in state.start.documents}) or f"run {state.run}"
    root = state.tasks.get(ROOT)
    done = [each.task for each in state.tasks.values() if each.state == "verified"]
    titles = [f"- {' '.join(task.title.split())}" for task in done if task.id != ROOT]
    if len(titles) > _TITLES_LISTED:
        titles[_TITLES_LISTED:] = [f"- and {len(titles) - _TITLES_LISTED:,} more"]
    trailers = [f"{RUN_TRAILER}: {state.run}", f"{GREEN_TRAILER}: {work.end.commit}"]
    paragraphs = [
        f"Merge branch '{state.branch}'" if method == "merge" else f"Build {spec}",
        root.receipt.summary.strip() if root and root.receipt else "",
        "\n".join(titles),
        "\n".join(trailers[: 1 if method == "merge" else 2]),
    ]
    return printable("\n\n".join(filter(None, paragraphs))) + "\n"
