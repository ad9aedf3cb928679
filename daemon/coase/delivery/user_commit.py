"""Commits in the user's work tree as they would: with their identity, signature and hooks.

A hook may take minutes, with the work staged and a merge in progress. So the commit is recorded
first, and whatever ends it, `settle_commit` tidies up: in this process, or else in the next.
"""

import json
import os
import subprocess
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Self

import psutil

from coase.config.places import Places
from coase.delivery.applied import run_trailer
from coase.delivery.commits import commit_disk_state, save
from coase.delivery.index import copied_index, differences
from coase.delivery.interruption import Interruption, stop_process
from coase.delivery.move_process import Move
from coase.delivery.worktree import Blocked, UserWorktree
from coase.git.porcelain import EMPTY_TREE, Git, GitError
from coase.records.errors import CoaseError
from coase.records.text import short_list

_EXIT_SECONDS = 1


@dataclass(frozen=True, slots=True)
class _PendingCommit:
    run: str
    move: Move  # It stages the tree to commit.
    merging: str | None
    process: tuple[int, float] | None = None  # The id and start time of `git commit`.

    def save(self, places: Places) -> None:
        scratch = places.pending_commit.with_suffix(".new")
        with scratch.open("w") as stream:
            json.dump(asdict(self), stream)
            stream.flush()
            os.fsync(stream.fileno())
        scratch.replace(places.pending_commit)

    @classmethod
    def load(cls, places: Places) -> Self:
        fields = json.loads(places.pending_commit.read_text())
        return cls(**fields | {"move": Move.from_json(fields["move"])})


def move_and_commit(
    worktree: UserWorktree, run: str, move: Move, message: str, merging: str | None
) -> Blocked | None:
    """Make the move, and commit the tree that it stages. If git does not, undo the move."""
    pending, interruption = _PendingCommit(run, move, merging), Interruption()
    with worktree.locked(), interruption.deferred():
        pending.save(worktree.places)
        if blocked := worktree.move(move):
            worktree.places.pending_commit.unlink()
            return blocked
        complaint = ""
        try:
            _commit(worktree, pending, message, interruption)
        except GitError as error:
            complaint = str(error)
        finally:
            outcome = _settle(worktree, pending, at_once=True)
    if complaint and outcome:
        raise CoaseError(
            f"{complaint}\n\nGit did not make the commit. {outcome} Fix the cause and apply "
            "again. If it was a hook that refused, `coase apply --branch NAME` runs none."
        )
    return None


def settle_commit(worktree: UserWorktree) -> str | None:
    """Tidy up after a process that was killed. Returns a sentence if its commit was not made."""
    worktree.recover()
    if not worktree.places.pending_commit.exists():
        return None
    with worktree.locked(), suppress(FileNotFoundError):  # Its process may just have finished.
        pending = _PendingCommit.load(worktree.places)
        if pending.process:
            with suppress(psutil.Error):
                process = psutil.Process(pending.process[0])
                if process.create_time() == pending.process[1]:
                    stop_process(process)
                    process.wait(_EXIT_SECONDS)
        if outcome := _settle(worktree, pending, at_once=False):
            return f"`coase apply {pending.run}` was interrupted before its commit. {outcome}"
    return None


def run_hook(git: Git, name: str, *arguments: str, signals: Interruption | None = None) -> None:
    """Run one of the hooks that `git merge` runs and `git commit` does not."""
    hook = git.root / git("rev-parse", "--git-path", f"hooks/{name}")
    if not (hook.is_file() and os.access(hook, os.X_OK)):
        return
    with subprocess.Popen(
        ["/bin/sh", "-c", '"$@"', name, hook, *arguments],  # Like git, run a script without `#!`.
        cwd=git.root,
        env=git.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        output = (signals or Interruption()).communicate(process)
    if process.returncode:
        raise GitError(f"{output}Your {name} hook exited with {process.returncode}.")


def _commit(
    worktree: UserWorktree, pending: _PendingCommit, message: str, interruption: Interruption
) -> None:
    tree = pending.move.index[1]
    with copied_index(worktree.places) as index:
        # What else the user has staged stays staged.
        index.stage_from_tree(tree, index.differences(tree))
        git = replace(index.git, interactive=True)
        if pending.merging:
            run_hook(git, "pre-merge-commit", signals=interruption)
            (worktree.places.git_dir / "MERGE_HEAD").write_text(f"{pending.merging}\n")
        with git.start("commit", "--quiet", "--cleanup=whitespace", "--file=-") as process:
            started = psutil.Process(process.pid).create_time()
            replace(pending, process=(process.pid, started)).save(worktree.places)
            output = interruption.communicate(process, message.encode()).strip()
        if process.returncode:
            raise GitError(output or f"`git commit` exited with {process.returncode}.")


def _settle(worktree: UserWorktree, pending: _PendingCommit, *, at_once: bool) -> str | None:
    """End the merge, and undo the move unless it was committed. If so, say what state that left."""
    git, move, outcome = worktree.git, pending.move, None
    merge_head = worktree.places.git_dir / "MERGE_HEAD"
    if merge_head.exists() and merge_head.read_text().strip() == pending.merging:
        merge_head.unlink()
    newest = git.try_run("log", "-1", "--no-show-signature", "--format=%H%n%P%n%B", "HEAD", "--")
    commit, parents, message = (newest or "\n\n").split("\n", 2)
    old = move.commit[0] or ""
    if worktree.head == move.head[1] and commit == old:
        if at_once or _is_staged(git, move):
            outcome = _undo_move(worktree, pending, at_once=at_once)
    elif parents.partition(" ")[0] == old and (at_once or run_trailer(message) == pending.run):
        # A hook may have staged changes of its own, which the user's index does not have yet.
        if amended := differences(git, "diff-tree", move.index[1], "HEAD"):
            git("--literal-pathspecs", "reset", "--quiet", "--", *amended)
    elif at_once:
        outcome = "HEAD has moved meanwhile, so the run's work may still be staged."
    worktree.places.pending_commit.unlink()
    return outcome


def _is_staged(git: Git, move: Move) -> bool:
    """False if the user has tidied up by themselves, as with `git merge --abort`."""
    work = differences(git, "diff-tree", move.commit[0] or EMPTY_TREE, move.index[1]).keys()
    return not work or bool(work - differences(git, "diff-index", "--cached", move.index[1]).keys())


def _undo_move(worktree: UserWorktree, pending: _PendingCommit, *, at_once: bool) -> str:
    move = pending.move
    commit = worktree.git.try_run("rev-parse", "--verify", "--quiet", move.head[0])
    head, index, files = move.head[::-1], move.index[::-1], move.files[::-1]
    reverse = Move("coase apply: not committed", head, (commit, commit), index, files)
    outcome = "Nothing has changed."
    # After a kill, it is the user who may have edited these files, so they stay as they are.
    if (blocked := worktree.move(reverse)) and blocked.paths and at_once:
        rescued = commit_disk_state(worktree, reverse.files[0], blocked.paths)
        ref = save(worktree.git, pending.run, rescued)
        outcome += f" A hook's changes to {short_list(blocked.paths)} are saved in {ref}."
        blocked = worktree.move(replace(reverse, files=(rescued, reverse.files[1])))
    return f"The run's work is still staged, since {blocked.reason}." if blocked else outcome
