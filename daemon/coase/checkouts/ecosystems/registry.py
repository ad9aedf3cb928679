"""The files that say what a project depends on, and the lock files made from them."""

import posixpath
import re
import shlex
from collections.abc import Iterable

RELOCK = {
    "uv.lock": "uv lock",
    "poetry.lock": "uv tool run poetry lock",
    "pdm.lock": "uv tool run pdm lock --update-reuse",
    "Pipfile.lock": "uv tool run pipenv lock",
    "package-lock.json": "npm install --package-lock-only --ignore-scripts",
    "pnpm-lock.yaml": "pnpm install --lockfile-only --ignore-scripts",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install --lockfile-only",
    "bun.lockb": "bun install",
    "Cargo.lock": "cargo update --workspace",
    "go.sum": "go mod tidy",
    "Gemfile.lock": "bundle lock",
    "composer.lock": "composer update --no-install --minimal-changes",
    "mix.lock": "mix deps.get",
    "Package.resolved": "swift package resolve",
}
"""The command that brings each kind of lock file up to date, keeping the versions that it can."""

_MANIFEST = re.compile(
    r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|Pipfile"
    r"|(?:[^/]*requirements[^/]*|requirements/[^/]*|constraints)\.txt"
    r"|package\.json|pnpm-workspace\.yaml|Cargo\.toml|go\.(?:mod|work)|pom\.xml"
    r"|(?:build|settings)\.gradle(?:\.kts)?|libs\.versions\.toml|Gemfile|[^/]*\.gemspec"
    r"|composer\.json|mix\.exs|Package\.swift)$"
)


def is_manifest(path: str) -> bool:
    return _MANIFEST.search(path) is not None


def relock_command(paths: Iterable[str]) -> str:
    """A lock file too damaged to update, as by conflict markers, is made afresh."""
    steps = []
    for path in paths:
        folder, name = posixpath.split(path)
        update = RELOCK[name]
        steps.append(f"(cd ./{shlex.quote(folder)} && ({update} || (rm -f {name} && {update})))")
    return " && ".join(steps)


DEFAULT_GITIGNORE = """\
# Environments and secrets
.venv/
node_modules/
.env

# Build output
/build/
/dist/
/target/
__pycache__/
*.egg-info/
*.o

# Caches and reports
.coverage
.mypy_cache/
.pytest_cache/
.ruff_cache/
.DS_Store
"""


def is_lock_file(path: str) -> bool:
    return posixpath.basename(path) in RELOCK
