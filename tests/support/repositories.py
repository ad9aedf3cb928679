"""Real git repositories for tests, untouched by the machine's git configuration."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import TypeAlias

from coase.git.repository import Repository
from coase.git.snapshot import CommitSnapshot
from coase.records.files import Edits, File

Contents: TypeAlias = Mapping[str, str | bytes | File | None]

GIT_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "User",
    "GIT_AUTHOR_EMAIL": "user@example.com",
    "GIT_COMMITTER_NAME": "User",
    "GIT_COMMITTER_EMAIL": "user@example.com",
}


def git(root: Path, *arguments: str, input: bytes | None = None) -> str:
    """Run git as the user would, and return what it prints."""
    result = subprocess.run(
        ["git", "-C", root, *arguments],
        input=input,
        env=os.environ | GIT_ENVIRONMENT,
        capture_output=True,
        check=False,
    )
    assert result.returncode == 0, (result.stdout + result.stderr).decode(errors="replace")
    return result.stdout.decode(errors="surrogateescape").rstrip("\n")


def edits(contents: Contents) -> Edits:
    """Edits in which text or bytes stand for a regular file."""
    encoded = {p: each.encode() if isinstance(each, str) else each for p, each in contents.items()}
    return {p: File(each) if isinstance(each, bytes) else each for p, each in encoded.items()}


def make_repository(root: Path, contents: Contents | None = None) -> Repository:
    """A repository with one commit of these files, checked out on the branch `main`."""
    root.mkdir(parents=True, exist_ok=True)
    git(root, "init", "--quiet", "--initial-branch=main")
    repository = Repository(root)
    repository.commit(None, edits(contents or {}), "Start", "refs/heads/main")
    git(root, "reset", "--quiet", "--hard")
    return repository


def head(repository: Repository) -> CommitSnapshot:
    return repository.snapshot("HEAD")


def assert_sound(root: Path) -> None:
    """Git finds nothing wrong with any object, pack or ref."""
    git(root, "fsck", "--strict", "--full", "--no-dangling")
