"""Commits in the user's work tree as they would: with their identity, signature and hooks."""

import os
import subprocess
from dataclasses import replace

from coase.delivery.included import commit_disk_state
from coase.delivery.index import copied_index, differences
from coase.delivery.move_process import Move
from coase.delivery.work import run_trailer
from coase.delivery.worktree import UserWorktree
from coase.git.porcelain import Git, GitError
from coase.records.errors import CoaseError
from coase.records.text import short_list


def commit_or_undo(
    worktree: UserWorktree, move: Move, message: str, merging: str | None, rescue_ref: str
) -> None:
    """Commit the tree that `move` staged. If git refuses, undo the move."""
    try:
        _commit(worktree, move.index[1], message, merging)
    except (GitError, KeyboardInterrupt) as error:
        if not _is_committed(worktree.git, move.commit[0], message):
            outcome = _undo_move(worktree, move, rescue_ref)
            if isinstance(error, KeyboardInterrupt):
                raise
            raise CoaseError(
                f"{error}\n\nGit did not make the commit. {outcome} Fix the cause and apply "
                "again. If it was a hook that refused, `coase apply --branch NAME` runs none."
            ) from error
    # A hook may have staged changes of its own, which the user's index does not have yet.
    if amended := differences(worktree.git, "diff-tree", move.index[1], "HEAD"):
        worktree.git("--literal-pathspecs", "reset", "--quiet", "--", *amended)


def run_hook(git: Git, name: str, *arguments: str) -> None:
    """Run one of the hooks that `git merge` runs and `git commit` does not."""
    hook = git.root / git("rev-parse", "--git-path", f"hooks/{name}")
    if not (hook.is_file() and os.access(hook, os.X_OK)):
        return
    result = subprocess.run(
        ["/bin/sh", "-c", '"$@"', name, hook, *arguments],  # Like git, run a script without `#!`.
        cwd=git.root,
        env=git.environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    if result.returncode:
        output = result.stdout.decode(errors="replace")
        raise GitError(f"{output}Your {name} hook exited with {result.returncode}.")


def _commit(worktree: UserWorktree, tree: str, message: str, merging: str | None) -> None:
    merge_head = worktree.places.git_dir / "MERGE_HEAD"
    with copied_index(worktree.places) as index:
        # What else the user has staged stays staged.
        index.stage_from_tree(tree, index.differences(tree))
        git = replace(index.git, interactive=True)
        try:
            if merging:
                run_hook(git, "pre-merge-commit")
                merge_head.write_text(f"{merging}\n")
            git("commit", "--quiet", "--cleanup=whitespace", "--file=-", input=message.encode())
        finally:
            merge_head.unlink(missing_ok=True)


def _is_committed(git: Git, parent: str | None, message: str) -> bool:
    """Whether the commit exists although git failed, as on Ctrl+C in a post-commit hook."""
    newest = git.try_run("log", "-1", "--no-show-signature", "--format=%H%n%B", "HEAD", "--") or ""
    commit, _, text = newest.partition("\n")
    return commit != parent and run_trailer(text) == run_trailer(message)


def _undo_move(worktree: UserWorktree, move: Move, rescue_ref: str) -> str:
    """Reverse the move, and return a sentence on the state that the user is left in."""
    commit = worktree.git.try_run("rev-parse", "--verify", "--quiet", move.head[0])
    head, index, files = move.head[::-1], move.index[::-1], move.files[::-1]
    reverse = Move("coase apply: refused", head, (commit, commit), index, files)
    outcome = "Nothing has changed."
    if (blocked := worktree.move(reverse)) and blocked.paths:
        rescued = commit_disk_state(worktree, reverse.files[0], blocked.paths)
        worktree.git("update-ref", rescue_ref, rescued)
        outcome += f" A hook's changes to {short_list(blocked.paths)} are saved in {rescue_ref}."
        blocked = worktree.move(replace(reverse, files=(rescued, reverse.files[1])))
    return f"The run's work is still staged, since {blocked.reason}." if blocked else outcome
