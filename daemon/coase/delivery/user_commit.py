"""Making a commit as the user would, with their hooks, in their work tree."""

import os
import subprocess
from dataclasses import replace

from coase.delivery.included import observed
from coase.delivery.index import copied_index, differences
from coase.delivery.move_process import Move
from coase.delivery.work import run_trailer
from coase.delivery.worktree import UserWorktree
from coase.git.porcelain import Git, GitError
from coase.records.errors import CoaseError
from coase.records.text import short_list


def commit_or_go_back(
    worktree: UserWorktree, made: Move, message: str, merging: str | None, rescue_ref: str
) -> None:
    """Commit the tree that a move brought. If git refuses, take the move back."""
    try:
        _commit(worktree, made.index[1], message, merging)
    except (GitError, KeyboardInterrupt) as error:
        if not _is_committed(worktree.git, made.commit[0], message):
            aftermath = _go_back(worktree, made, rescue_ref)
            if isinstance(error, KeyboardInterrupt):
                raise
            raise CoaseError(
                f"{error}\n\nGit did not make the commit. {aftermath} Mend the cause and apply "
                "again. If it was a hook that refused, `coase apply --branch NAME` runs none."
            ) from error
    # A hook may have staged changes of its own, which the user's index has yet to hear of.
    if amended := differences(worktree.git, "diff-tree", made.index[1], "HEAD"):
        worktree.git("--literal-pathspecs", "reset", "--quiet", "--", *amended)


def run_hook(git: Git, name: str, *arguments: str) -> None:
    """For the hooks that `git merge` runs and `git commit` does not."""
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
        said = result.stdout.decode(errors="replace")
        raise GitError(f"{said}Your {name} hook exited with {result.returncode}.")


def _commit(worktree: UserWorktree, tree: str, message: str, merging: str | None) -> None:
    merge_head = worktree.places.git_dir / "MERGE_HEAD"
    with copied_index(worktree.places) as index:
        index.take(tree, index.differences(tree))  # What else the user has staged stays staged.
        git = replace(index.git, interactive=True)
        try:
            if merging:
                run_hook(git, "pre-merge-commit")
                merge_head.write_text(f"{merging}\n")
            git("commit", "--quiet", "--cleanup=whitespace", "--file=-", input=message.encode())
        finally:
            merge_head.unlink(missing_ok=True)


def _is_committed(git: Git, parent: str | None, message: str) -> bool:
    """Git may be ended after the commit, as by Ctrl+C during a slow post-commit hook."""
    newest = git.try_run("log", "-1", "--no-show-signature", "--format=%H%n%B", "HEAD", "--") or ""
    commit, _, text = newest.partition("\n")
    return commit != parent and run_trailer(text) == run_trailer(message)


def _go_back(worktree: UserWorktree, made: Move, rescue_ref: str) -> str:
    """Says how things now stand."""
    commit = worktree.git.try_run("rev-parse", "--verify", "--quiet", made.head[0])
    back = Move(
        "coase apply: refused",
        made.head[::-1],
        (commit, commit),
        made.index[::-1],
        made.files[::-1],
    )
    aftermath = "Nothing has changed."
    if (blocked := worktree.move(back)) and blocked.paths:
        rescued = observed(worktree, back.files[0], blocked.paths)
        worktree.git("update-ref", rescue_ref, rescued)
        aftermath += f" What a hook made of {short_list(blocked.paths)} is in {rescue_ref}."
        blocked = worktree.move(replace(back, files=(rescued, back.files[1])))
    return f"The run's work is still staged, since {blocked.reason}." if blocked else aftermath
