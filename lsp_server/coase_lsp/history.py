"""Earlier versions of a decision, from git."""

import os
import subprocess
from pathlib import Path

import anyio

from coase.design.decisions import Decision, parse_decision

_MOST_COMMITS = 50
_PATIENCE_SECONDS = 3


async def committed_version(root: Path, path: str, version: int) -> Decision | None:
    """The last commit's text of a decision at that version. None if git cannot give it in time."""
    with anyio.move_on_after(_PATIENCE_SECONDS):
        commits = await _git(root, "rev-list", f"--max-count={_MOST_COMMITS}", "HEAD", "--", path)
        for commit in commits.decode().split():
            content = await _git(root, "cat-file", "blob", f"{commit}:./{path}")
            decision = parse_decision(path, content)
            if content and decision.version == version:
                return decision
    return None


async def _git(root: Path, *arguments: str) -> bytes:
    """Only plumbing, and no fetching, since a repository's configuration can name commands."""
    command = ["git", "--literal-pathspecs", "-c", "core.fsmonitor=false", *arguments]
    environment = os.environ | {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    try:
        done = await anyio.run_process(command, cwd=root, env=environment, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return b""
    return done.stdout
