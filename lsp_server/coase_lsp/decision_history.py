"""Reads earlier versions of a decision from git."""

import os
import subprocess
from pathlib import Path

import anyio

from coase.design.decisions import Decision, parse_decision

_MAX_COMMITS = 50
_TIMEOUT_SECONDS = 3


async def committed_version(root: Path, path: str, version: int) -> Decision | None:
    """The decision as last committed at that version. None if git does not find it in time."""
    with anyio.move_on_after(_TIMEOUT_SECONDS):
        commits = await _git(root, "rev-list", f"--max-count={_MAX_COMMITS}", "HEAD", "--", path)
        for commit in commits.decode().split():
            content = await _git(root, "cat-file", "blob", f"{commit}:./{path}")
            decision = parse_decision(path, content)
            if content and decision.version == version:
                return decision
    return None


async def _git(root: Path, *arguments: str) -> bytes:
    """Run git without fetching. Use only plumbing: a repository's config can name commands."""
    command = ["git", "--literal-pathspecs", "-c", "core.fsmonitor=false", *arguments]
    environment = os.environ | {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    try:
        done = await anyio.run_process(command, cwd=root, env=environment, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return b""
    return done.stdout
