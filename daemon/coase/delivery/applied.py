"""Tells whether the user has taken a run's work. `coase status` asks, so this loads no libgit2."""

import re

from coase.git.porcelain import Git

RUN_TRAILER = "Coase-Run"
GREEN_TRAILER = "Coase-Green"
"""Marks a commit that `apply` created. Its value is the run's commit whose work it brings."""

# Tags, and every branch that is not a run's.
_USER_REFS = ("--exclude=coase/*", "--branches", "--exclude=*/coase/*", "--remotes", "--tags")


def returned_ref(run: str) -> str:
    """The ref that exists once the user is back from the run, with their included changes."""
    return f"refs/coase/{run}/returned"


def is_in_user_refs(git: Git, commit: str) -> bool:
    return git.try_run("rev-list", "-1", commit, "--not", *_USER_REFS, "--") == ""


def is_delivered(git: Git, run: str, base: str, commit: str) -> bool:
    """Whether a branch or tag of the user's has the run's work up to `commit`, in any form."""
    return is_in_user_refs(git, commit) or any(
        git.try_run("merge-base", "--is-ancestor", commit, end) is not None
        for end, _ in earlier_applies(git, run, base, *_USER_REFS)
    )


def earlier_applies(git: Git, run: str, base: str, *revisions: str) -> list[tuple[str, str]]:
    """The run's commit that each `apply` went up to, and the commit that it made, latest first."""
    wanted = [f"--grep={RUN_TRAILER}: {run}", f"--grep={GREEN_TRAILER}: ", "--all-match"]
    options = ["-z", "--no-show-signature", "--format=%H %B", "--fixed-strings"]
    entries = git.try_run("log", *options, *wanted, *revisions, f"^{base}", "--") or ""
    return [
        (green, entry.partition(" ")[0])
        for entry in entries.split("\0")
        if (green := green_trailer(entry)) and run_trailer(entry) == run
    ]


def run_trailer(message: str) -> str | None:
    return _trailer(message, RUN_TRAILER, r"\S+")


def green_trailer(message: str) -> str | None:
    return _trailer(message, GREEN_TRAILER, "[0-9a-f]{40}")


def _trailer(message: str, key: str, value: str) -> str | None:
    """The last match counts, since a model wrote the text above it. A squash may indent it."""
    found: list[str] = re.findall(rf"^[ \t]*{key}: ({value})[ \t\r]*$", message, re.MULTILINE)
    return found[-1] if found else None
