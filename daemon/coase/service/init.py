"""The coase.toml that a repository's files suggest."""

import os
import subprocess
from pathlib import Path

import tomlkit

from coase.checkouts.ecosystems.base import ProjectCommands
from coase.checkouts.ecosystems.detection import detect
from coase.config.settings import ModelSettings, Settings
from coase.records.errors import CoaseError


def project_at(root: Path) -> ProjectCommands:
    """From the files as they are now, committed or not."""

    def read(path: str) -> bytes | None:
        try:
            return (root / path).read_bytes() if (root / path).is_file() else None
        except OSError:
            return None

    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.run(command, cwd=root, capture_output=True, check=False)
    if listed.returncode:
        raise CoaseError(f"git cannot list the files: {os.fsdecode(listed.stderr).strip()}")
    return detect(set(os.fsdecode(listed.stdout).split("\0")[:-1]), read)


def configuration(project: ProjectCommands, models: ModelSettings) -> str:
    """Only what the files show is set. The rest is in comments, so the user's own file rules it."""
    usual = Settings()
    return f"""\
# Coase's settings for this repository. Flags override them.

[models]
# litellm's names. Without these, Coase goes by the provider key in your environment, or Ollama.
# planner = {_quoted(models.planner or "PROVIDER/MODEL")}
# worker = {_quoted(models.worker or "PROVIDER/MODEL")}

[run]
# The check that a run's result must pass. Without one, the root planner chooses it.
{_command("verify", project.verify)}
# Prepares a checkout, with the network. It runs again when a manifest changes.
{_command("setup", project.setup)}
# Run on the changed files before each check.
{_command("format", project.format)}
# workers = {usual.run.workers}
# copy = [".env"]            # Ignored files that a checkout needs.
# protected = ["tests/**"]   # What no agent may change.

[budget]
# usd = {usual.budget.usd}
# minutes = {usual.budget.minutes}
"""


def _command(key: str, command: str | None) -> str:
    return f"{key} = {_quoted(command)}" if command else f'# {key} = "..."'


def _quoted(text: str) -> str:
    return tomlkit.string(text).as_string()
