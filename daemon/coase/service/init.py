"""Writes a coase.toml from what a repository's files show."""

import os
from pathlib import Path

import tomlkit

from coase.checkouts.ecosystems.base import ProjectCommands
from coase.checkouts.ecosystems.detection import detect
from coase.config.places import CONFIG_NAME
from coase.config.settings import ModelSettings, Settings
from coase.git.porcelain import Git
from coase.models.choice import choose_models
from coase.records.errors import CoaseError


def write_config(root: Path, *, force: bool) -> ProjectCommands:
    file = root / CONFIG_NAME
    if os.path.lexists(file) and not force:
        raise CoaseError(f"{file} exists already. Edit it, or pass --force to replace it.")
    commands = detect_commands(root)
    text = _config_text(commands, _likely_models())
    file.unlink(missing_ok=True)  # In a cloned repository it could be a link to any file.
    file.write_text(text, encoding="utf-8")
    return commands


def detect_commands(root: Path) -> ProjectCommands:
    """Detects the check, setup and formatter from the files on disk, committed or not."""

    def read(path: str) -> bytes | None:
        try:
            return (root / path).read_bytes() if (root / path).is_file() else None
        except OSError:
            return None

    listed = Git(root).fields("ls-files", "--cached", "--others", "--exclude-standard")
    return detect(set(listed), read)


def _likely_models() -> ModelSettings:
    try:
        return choose_models(Settings(), os.environ).models
    except CoaseError:
        return ModelSettings()


def _config_text(project: ProjectCommands, models: ModelSettings) -> str:
    """Sets only what was detected. The rest is in comments, so the user's own settings apply."""
    defaults = Settings()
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
# workers = {defaults.run.workers}
# copy = [".env"]            # Ignored files that a checkout needs.
# protected = ["tests/**"]   # What no agent may change.

[budget]
# usd = {defaults.budget.usd}
# minutes = {defaults.budget.minutes}
"""


def _command(key: str, command: str | None) -> str:
    return f"{key} = {_quoted(command)}" if command else f'# {key} = "..."'


def _quoted(text: str) -> str:
    return tomlkit.string(text).as_string()
