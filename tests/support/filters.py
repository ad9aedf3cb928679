"""Repositories whose files go through git-lfs or git-crypt."""

import subprocess

from tests.support.programs import need
from tests.support.repositories import edits, git


def use_lfs(root):
    need("git-lfs")
    git(root, "lfs", "install", "--local", "--skip-repo")


def use_git_crypt(root):
    subprocess.run([need("git-crypt"), "init"], cwd=root, check=True, capture_output=True)


def commit_files(root, contents):
    """Commit as a user does, so that git converts the files."""
    for path, file in edits(contents).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(file.content)
    git(root, "add", "--", *contents)
    git(root, "commit", "--quiet", "--message=More")
