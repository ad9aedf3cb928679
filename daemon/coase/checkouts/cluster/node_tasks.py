"""Small Ray tasks that run on a node.

This module is sent by value, since the node may have no Coase, or another version. So each function
does its own imports from Coase.
"""

import importlib.metadata
import sys

_OLDEST_GIT = (2, 34)


def problem(version: str, sandboxed: bool) -> str | None:
    """Says why this node cannot hold checkouts, and how to fix that. None if it can."""
    fix = f"Install Coase {version} for {sys.executable} there."
    try:
        found = importlib.metadata.version("coase")
    except importlib.metadata.PackageNotFoundError:
        return f"Coase is not installed. {fix}"
    if found != version:
        return f"It has Coase {found}. {fix}"

    from coase.checkouts.sandbox.selection import sandbox_problem
    from coase.git.porcelain import GitError, git_version

    try:
        if git_version() < _OLDEST_GIT:
            return "Its git is too old. Install {}.{} or later.".format(*_OLDEST_GIT)
    except GitError as error:
        return str(error)
    return sandbox_problem() if sandboxed else None


def clear(workspace: str, dry_run: bool) -> int:
    from coase.checkouts import disk
    from coase.config.places import cache_home

    size = disk.size(cache_home() / workspace)
    if not dry_run:
        disk.remove(cache_home() / workspace)
    return size
