"""The interface of an ecosystem."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ProjectCommands:
    """Commands that are fit for a committed coase.toml. None where the files show none."""

    verify: str | None = None
    setup: str | None = None
    format: str | None = None
