"""Taking a run's work: into the branch that it began on, or onto a new one."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from coase.delivery.committing import commit_or_go_back, run_hook
from coase.delivery.included import files_before_and_after
from coase.delivery.mover import Move
from coase.delivery.origin import BRANCHES, staged_versions
from coase.delivery.rewriting import rewrite
from coase.delivery.work import GREEN_TRAILER, RUN_TRAILER, Standing, Work
from coase.delivery.worktree import Worktree, listing
from coase.git.porcelain import GitError
from coase.records.errors import CoaseError
from coase.records.tasks import ROOT
from coase.records.text import printable
from coase.trunk.draft import Draft

How = Literal["fast-forward", "merge", "squash", "rewrite"]

_TITLES_LISTED = 50


@dataclass(frozen=True, slots=True)
class Applied:
    branch: str
    how: How | None  # None if the branch had all of the work.
    changed: tuple[str, ...] = ()
    switched: bool = False  # From the run's branch.
    absorbed: tuple[str, ...] = ()  # Files whose included changes the work builds on.


def apply(work: Work, *, squash: bool) -> Applied:
    """Merge the work into the starting branch, or raise `CoaseError` with nothing changed."""
    _refuse_if_empty(work)
    worktree = Worktree(work.repository.root)
    with worktree.turn():  # The run may be going on, and its branch must stay put meanwhile.
        worktree.recover()
        applied = _apply(work, worktree, squash=squash)
    if applied.how:
        with suppress(GitError):  # As in git, this hook has no say in the outcome.
            run_hook(work.git, "post-merge", str(int(squash)))
    return applied


def _apply(work: Work, worktree: Worktree, *, squash: bool) -> Applied:
    ref, start = _destination(work, worktree), worktree.head
    name, old = ref.removeprefix(BRANCHES), work.repository.resolve(ref)
    standing = work.standing(old)
    if work.repository.is_ancestor(work.end.commit, standing.since.commit):
        return Applied(name, None)
    result = work.onto(work.snapshot(old), standing, name)
    how = _method(old, standing, squash=squash)
    if not result.edits and how in ("squash", "rewrite"):
        return Applied(name, None)

    move = _plan(work, worktree, ref, standing, result)
    if how in ("fast-forward", "rewrite"):
        new = work.end.commit if standing.shared else rewrite(work, standing.since, result, old)
        move = replace(move, commit=(old, new))
    if blocked := worktree.move(move):
        mend = " Commit or stash them, and apply again." if blocked.paths else ""
        raise CoaseError(f"Nothing was applied, since {blocked.reason}.{mend}")
    if how in ("merge", "squash"):
        merging = work.end.commit if how == "merge" else None
        rescue_ref = f"refs/coase/{work.state.run}/refused"
        commit_or_go_back(worktree, move, _message(work, how), merging, rescue_ref)
    return Applied(name, how, tuple(result.edits), start != ref, _absorbed(work, standing, result))


def apply_to_new_branch(work: Work, name: str, *, squash: bool) -> Applied:
    """From the commit that the run began on. No file changes, and no hook runs."""
    _refuse_if_empty(work)
    if (
        name.startswith(("-", "@"))
        or work.git.try_run("check-ref-format", "--branch", name) is None
    ):
        raise CoaseError(f"Git does not allow `{name}` as the name of a branch. Choose another.")
    if work.repository.resolve(BRANCHES + name) or Worktree(work.git.root).holders(BRANCHES + name):
        raise CoaseError(f"There is already a branch `{name}`. Choose another name.")
    head = work.origin.head
    standing = Standing(work.snapshot(work.origin.base), work.snapshot(head), shared=False)
    result = work.onto(standing.mark, standing, name)
    if not result.edits:
        raise CoaseError(f"Run {work.state.run} only undid changes that were never committed.")
    message = _message(work, "squash") if squash else None
    tip = rewrite(work, standing.since, result, head, message)
    work.git("update-ref", "-m", f"coase apply {work.state.run}", BRANCHES + name, tip, "")
    how: How = "squash" if squash else "rewrite"
    return Applied(name, how, tuple(result.edits), absorbed=_absorbed(work, standing, result))


def _refuse_if_empty(work: Work) -> None:
    if work.empty:
        raise CoaseError(
            f"Run {work.state.run} has no verified work to apply. "
            f"`coase status {work.state.run}` shows how it stands."
        )


def _destination(work: Work, worktree: Worktree) -> str:
    """The ref to move. After a start on a detached head, that is wherever the user is now."""
    branch, own = work.origin.branch, BRANCHES + work.state.branch
    instead = "or take the work with `coase apply --branch NAME`."
    if operation := worktree.operation:
        raise CoaseError(f"A {operation} is in progress. Finish or abort it, {instead}")
    if branch is None and worktree.head == own:
        raise CoaseError(f"The run began on no branch. Switch to the one that you want, {instead}")
    if branch is None or worktree.head == (ref := BRANCHES + branch):
        return worktree.head
    if work.origin.head and not work.repository.resolve(ref):
        raise CoaseError(f"The run began on {branch}, which is gone. Make it again, {instead}")
    if worktree.head != own:
        raise CoaseError(f"The run began on {branch}. Run `git switch {branch}` first, {instead}")
    if holders := worktree.holders(ref):
        raise CoaseError(f"{branch} is checked out in {holders[0].root}. Leave it there, {instead}")
    return ref


def _method(old: str | None, standing: Standing, *, squash: bool) -> How:
    if squash:
        return "squash"
    if not standing.shared:
        return "rewrite"
    return "fast-forward" if old in (None, standing.since.commit) else "merge"


def _plan(work: Work, worktree: Worktree, ref: str, standing: Standing, result: Draft) -> Move:
    """Brings the result to the index and the files, and leaves the branch at its commit."""
    head, old = work.snapshot(work.repository.resolve("HEAD")), work.repository.resolve(ref)
    batch = work.repository.batch()
    drafts = (result, *files_before_and_after(work, worktree, standing, head, result))
    tree, before, after = (batch.commit(each.base, each.edits, "").tree for each in drafts)
    batch.write("apply")
    batch.release()
    # An included change may have been staged, and the run's first commits have that version.
    kept = (work.origin.base, *staged_versions(work.repository, work.origin))
    reason = f"coase apply {work.state.run}"
    return Move(reason, (worktree.head, ref), (old, old), (head.tree, tree), (before, after), kept)


def _absorbed(work: Work, standing: Standing, result: Draft) -> tuple[str, ...]:
    """Included files that the commit has in full, though the branch did not have them before."""
    return tuple(
        path
        for path in work.origin.included
        if path in result.edits
        and not result.base.agrees_with(standing.since, path)
        and work.end.has(path, result.edits[path])
    )


def _message(work: Work, how: How) -> str:
    state = work.state
    spec = listing({each.name for each in state.start.documents}) or f"run {state.run}"
    root = state.tasks.get(ROOT)
    done = [each.task for each in state.tasks.values() if each.state == "verified"]
    titles = [f"- {' '.join(task.title.split())}" for task in done if task.id != ROOT]
    if len(titles) > _TITLES_LISTED:
        titles[_TITLES_LISTED:] = [f"- and {len(titles) - _TITLES_LISTED:,} more"]
    trailers = [f"{RUN_TRAILER}: {state.run}", f"{GREEN_TRAILER}: {work.end.commit}"]
    paragraphs = [
        f"Merge branch '{state.branch}'" if how == "merge" else f"Build {spec}",
        root.receipt.summary.strip() if root and root.receipt else "",
        "\n".join(titles),
        "\n".join(trailers[: 1 if how == "merge" else 2]),
    ]
    return printable("\n\n".join(filter(None, paragraphs))) + "\n"
